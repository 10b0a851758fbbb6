"""`embed`: features from images or texts. See docs/embed.md and docs/text.md."""
