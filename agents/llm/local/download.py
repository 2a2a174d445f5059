"""The child process that downloads a model: `python -m agents.llm.local.download TARGET REPO [FILE]`.

Without FILE, REPO holds the weights of the starter model or the embedder, which are converted. Progress goes to
stderr, and the cause of a failure to stdout.
"""

import logging
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from huggingface_hub import hf_hub_download
from huggingface_hub.utils import logging as hub_logging

from agents.llm.local import convert, convert_embedder
from agents.llm.local.files import EMBEDDER, STARTER

CONVERTERS = {STARTER: convert, EMBEDDER: convert_embedder}


def download(target: Path, repo: str, file: str | None = None) -> None:
    """`target` appears whole or not at all. Files that an earlier attempt finished are not fetched again."""
    workshop = target.with_suffix(".partial")
    target.parent.mkdir(parents=True, exist_ok=True)
    print(f"Downloading {repo} from Hugging Face to {target.parent}", file=sys.stderr)
    with FileLock(target.with_suffix(".lock")):
        if target.is_file():  # another process finished while this one waited
            return
        finished = Path(hf_hub_download(repo, file, local_dir=workshop)) if file else build(repo, workshop)
        with finished.open("r+b") as written:
            os.fsync(written.fileno())
        finished.replace(target)
        shutil.rmtree(workshop)


def build(repo: str, workshop: Path) -> Path:
    converter = CONVERTERS[repo]
    for name in converter.SOURCE_FILES:
        hf_hub_download(repo, name, revision=converter.SOURCE_REVISION, local_dir=workshop)
    converted = workshop / "converted"
    converter.convert(workshop, converted)
    return converted


if __name__ == "__main__":
    hub_logging.set_verbosity_error()
    logging.getLogger("gguf").setLevel(logging.ERROR)  # it remarks on special tokens that no request uses
    try:
        download(Path(sys.argv[1]), *sys.argv[2:])
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        # The hub's own wrapper blames the connection for everything, a refusal included.
        print(" ".join(str(error.__cause__ or error).split()))
        sys.exit(1)
