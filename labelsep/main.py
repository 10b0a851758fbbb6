"""The command line: `labelsep NAME ...`, which is short for `python -m labelsep.main --config=NAME ...`."""

import importlib
import re
import sys
from collections.abc import Callable, Iterator

import labelsep
from labelsep import config, flags, process, workflows
from labelsep.errors import InputError, Stopped

_USAGE = """\
Usage: labelsep NAME [--labels=FILE] [--workdir=FOLDER] [--config.FIELD=VALUE ...]

NAME is the path of a config file, or one of these presets:
{presets}

  --labels          your annotation file, or several, a folder, a pattern or a zip
  --features        its items' features or texts, or for predict those of new items
  --model           a saved model, for predict
  --images          a folder of images, for embed
  --gold            the known answers to some of its items
  --prior           your own model's out-of-fold class probabilities, for aggregate
  --workdir         where results go; runs/NAME by default
  --config.a.b=...  sets any field, such as --config.noise.rates=0.2,0.4
  --help            after a NAME, lists its fields and their values
  --version         prints the version"""
_CPU_COMMANDS = ("aggregate", "theory")
_DISK = "Earlier results are intact. Check the free space and the permissions there, and run the command again."
_MEMORY = "The memory ran out, so use fewer items, classes or features, or a machine with more memory."


def main(
    arguments: list[str],
    before_resnet: Callable[[], None] = lambda: None,
    before_cpu_command: Callable[[], None] = lambda: None,
) -> int:
    """Runs one command, and returns its exit status: 2 for bad input, 1 for disk or memory, over 128 for a signal."""
    try:
        name, arguments = flags.take_name(arguments)
        wants_help = bool({"--help", "-h"} & set(arguments))
        if "--version" in arguments:
            print(f"labelsep {labelsep.__version__}")
        elif name is None:
            usage = _USAGE.format(presets="\n".join(f"  {key:<19} {text}" for key, text in config.presets().items()))
            if not wants_help:
                raise InputError(f"Name a preset or a config file.\n{usage}")
            print(usage)
        elif wants_help:
            print(config.describe(name), "", *_fields(name), sep="\n")
        else:
            resolved, workdir = flags.parse(name, arguments)
            if str(workflows.flatten(resolved).get("model.name")).strip().lower().startswith("resnet"):
                before_resnet()
            if resolved.command in _CPU_COMMANDS:
                before_cpu_command()
            if "cluster" in resolved:
                process.join(**resolved.cluster)
            importlib.import_module(f"labelsep.{config.HOMES[resolved.command]}.command").run(resolved, workdir)
        print(end="", flush=True)
    except InputError as error:
        print(f"labelsep: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"Cannot use {error.filename}: {error.strerror}." if error.filename else error
        print(f"labelsep: {cause}\n{_DISK}", file=sys.stderr)
        return 1
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and not re.search("RESOURCE_EXHAUSTED|Out of memory", str(error)):
            raise
        print(f"labelsep: {_MEMORY}", file=sys.stderr)
        return 1
    except Stopped as stop:
        print(f"labelsep: Stopped. {stop} The same command goes on from there.", file=sys.stderr)
        return 128 + stop.signal
    except KeyboardInterrupt:
        print("\nlabelsep: Interrupted. Earlier results are intact, and a grid resumes if run again.", file=sys.stderr)
        return 130
    return 0


def _fields(name: str) -> Iterator[str]:
    """Yields each field's flag with its value, and below that its meaning."""
    loaded = config.load(name)
    declared = config.declared(loaded.command)
    for field, value in workflows.flatten(loaded).items():
        if field in declared:
            yield f"--config.{field}={value!r}\n    {declared[field].help}"


def run() -> None:
    """Runs the command in `sys.argv` as a process of its own, and exits with its status."""
    before_resnet = process.prepare()  # A user's config file may import JAX.
    try:
        status = main(sys.argv[1:], before_resnet, process.keep_to_cpu)
    except BrokenPipeError:  # The reader of the output, such as `head`, has seen enough.
        status = 141
    finally:
        process.finish()
    sys.exit(status)


if __name__ == "__main__":
    run()
