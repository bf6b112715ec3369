"""Fetch or export models into .cache/models."""

import argparse

from models import companions, registry


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m models", description=__doc__)
    groups = ", ".join(["all", *registry.GROUPS])
    parser.add_argument("names", nargs="+", metavar="NAME", help=f"a model, or a group: {groups}")
    parser.add_argument("--force", action="store_true", help="rebuild models that exist")
    args = parser.parse_args()
    try:
        names = registry.expand(args.names)
    except ValueError as error:
        parser.error(str(error))

    for name in names:
        if args.force or not registry.model_path(name).exists():
            from models.build import build  # A warm cache does not pay for importing ONNX.

            build(name)
        companions.provide(name)


if __name__ == "__main__":
    main()
