"""What holds for the arguments of every command."""

import glob
import os
from collections import Counter
from typing import Any

from typer.core import TyperCommand, TyperOption


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated option, of which Click would silently keep only the last value."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            harmless = not isinstance(option, TyperOption) or (option.is_flag and not option.secondary_opts)
            if count > 1 and not option.multiple and not harmless:
                ctx.fail(f"{option.opts[0]} is given {count} times, and takes one value. Give it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        from cv2.utils import logging

        # A damaged file gets one message: ours. On Windows, OpenCV does not see a change to `os.environ`.
        logging.setLogLevel(logging.LOG_LEVEL_SILENT)
        return super().invoke(ctx)


def expanded(arguments: list[str]) -> list[str]:
    """The arguments with wildcards and `~` expanded, which Windows' shells leave to the program.

    Click would expand `$NAME` and `%NAME%` too, in a token or a camera's password as much as in a path.
    """
    result = []
    for argument in arguments:
        is_url = "://" in argument
        path = os.path.expanduser(argument) if argument[:2] in ("~/", "~\\") else argument  # noqa: PTH111
        is_pattern = not is_url and ("*" in path or "?" in path)
        matches = glob.glob(path.replace("[", "[[]"), recursive=True) if is_pattern else []  # noqa: PTH207
        result += sorted(matches) or [path]
    return result
