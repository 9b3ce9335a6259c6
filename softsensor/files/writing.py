"""Writing a file without harming any that exists."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from softsensor.events import UsageError


def refuse_overwriting(target: Path, precious: Iterable[Path]) -> None:
    """Raises if the target is one of the `precious` files, under whatever name."""
    for path in precious:
        if target.resolve() == path.resolve() or (
            target.exists() and path.exists() and target.samefile(path)
        ):
            raise UsageError(f"writing {target} would overwrite {path}; choose another name")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A draft that takes the target's place only if the block succeeds."""
    if target.exists() and not target.is_file():  # a pipe or a device, such as /dev/stdout
        yield target
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.getpid()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
    except OSError as error:
        raise UsageError(f"cannot write {target}: {error.strerror}; choose another place") from None
    except BaseException:  # a signal, just as the draft was made
        draft.unlink(missing_ok=True)
        raise
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
