"""The long fuzzing runs, which the tests only sample.

    python -m tests.hostile.fuzz guided TARGET CORPUS [--seconds 300]      # needs `pip install atheris`
    python -m tests.hostile.fuzz mutated [--packets 10000000] [--seed 0] [--corpus CORPUS]

`guided` explores the decoder or a reader of files or protocols, and keeps its finds in CORPUS.
`mutated` feeds the whole compiled pipeline and its storage, with every index of every kernel checked. It can
start from the decoder's corpus.
"""

import argparse
import faulthandler
import functools
import importlib
import logging
import os
import tempfile
import time
from pathlib import Path

from tests.protocols.samples import CONVERSATIONS

_HANG_SECONDS = 600  # for one batch, or for compiling
_KERNEL_MODULES = ("cloudidsd.capture.records", "cloudidsd.model.kernels", "cloudidsd.features.text")


def _watched(batches):
    for frames in batches:
        faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
        yield frames


def run_mutated(arguments):
    with tempfile.TemporaryDirectory() as cache:  # the usual cache holds unchecked code
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache)
        from cloudidsd.recording.recorder import Recorder
        from tests.hostile.checks import check_decoding, check_pipeline
        from tests.hostile.mutation import mutated, unpack, valid_frames

        found = sorted(arguments.corpus.glob("inputs/*")) if arguments.corpus else []
        frames = valid_frames() + [frame for path in found for frame in unpack(path.read_bytes())]
        supply = (arguments.packets, arguments.seed, frames)
        check_decoding(_watched(mutated(*supply)))
        with Recorder(Path(cache, "state")) as recorder:
            print(check_pipeline(_watched(mutated(*supply)), recorder.record, max_connections=4096))
    print(f"{arguments.packets:,} mutated packets without a fault, in {time.process_time():.0f} CPU seconds")


def _decoder(instrumented, scratch):
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    with instrumented:
        import cloudidsd.decode.decoder  # noqa: F401
    from tests.hostile.interpreted import decode_strictly
    from tests.hostile.mutation import pack, unpack, valid_frames

    frames = list(dict.fromkeys(valid_frames()))
    valid = [pack(frames[number : number + 3]) for number in range(0, len(frames), 2)]
    return valid, lambda data: decode_strictly(unpack(data))


def _reader(name, instrumented, scratch):
    # Numba cannot compile instrumented code, so the modules that hold kernels come first.
    for module in _KERNEL_MODULES:
        importlib.import_module(module)
    with instrumented:
        from tests.hostile.files import READERS, is_read
    return READERS[name][0](scratch), lambda data: is_read(name, scratch, data)


def _protocol(name, instrumented, scratch):
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    with instrumented:
        from tests.protocols.interpreted import read_strictly, seeds
    return seeds(name), read_strictly


PROTOCOLS = (*CONVERSATIONS, "echo")
TARGETS = {
    "decoder": _decoder,
    **{
        name: functools.partial(_reader, name)
        for name in ("capture", "bundle", "dataset", "manifest", "config")
    },
    **{name: functools.partial(_protocol, name) for name in PROTOCOLS},
}


def run_guided(arguments):
    import atheris

    logging.disable()
    (arguments.corpus / "scratch").mkdir(parents=True, exist_ok=True)
    inputs = arguments.corpus / "inputs"
    inputs.mkdir(exist_ok=True)
    instrumented = atheris.instrument_imports(include=["cloudidsd"])
    valid, read = TARGETS[arguments.target](instrumented, arguments.corpus / "scratch/input")
    for number, content in enumerate(valid):
        (inputs / f"valid-{number}").write_bytes(content)
        read(content)  # compiles, outside the time limit

    def try_one(data):
        read(data)

    options = [f"-max_total_time={arguments.seconds}", f"-max_len={2 * max(map(len, valid))}", "-timeout=120"]
    atheris.Setup(["fuzz", str(inputs), f"-artifact_prefix={arguments.corpus}/", *options], try_one)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    guided, mutated = commands.add_parser("guided"), commands.add_parser("mutated")
    guided.add_argument("target", choices=TARGETS)
    guided.add_argument("corpus", type=Path)
    guided.add_argument("--seconds", type=int, default=300)
    guided.set_defaults(run=run_guided)
    mutated.add_argument("--packets", type=int, default=10_000_000)
    mutated.add_argument("--seed", type=int, default=0)
    mutated.add_argument("--corpus", type=Path)
    mutated.set_defaults(run=run_mutated)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
