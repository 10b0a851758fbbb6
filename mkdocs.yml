site_name: labelsep
site_description: Learning from several noisy labels per example, in JAX.
strict: true
use_directory_urls: false  # The site then also opens from a folder.
hooks: [docs/readme_as_home.py]
exclude_docs: "*.py"
validation: { omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn }
theme: { name: mkdocs, highlightjs: false }  # Highlighting would be fetched from another site.
nav:
  - Home: index.md
  - Start: [install.md, tutorial.md, switching.md]
  - Your labels: [input-files.md, exports.md, aggregate.md, loop.md, ratings.md, questions.md, judges.md, agreement.md,
      gold.md, consensus.md]
  - Your model:
      [features.md, text.md, advise.md, single-labels.md, models.md, budget.md, images.md, embed.md, balance.md,
      fairness.md]
  - Your methods: [treatments.md, sweep.md, baselines.md, flax.md]
  - Benchmarks: [benchmarks-labels.md, hard-crowds.md, benchmarks-models.md, winners.md, speed.md]
  - The papers: [reproducing.md, results.md, grids.md, cifar.md, balance-tables.md, errata.md]
  - Reference: [configuration.md, clusters.md, library.md, architecture.md, development.md]
