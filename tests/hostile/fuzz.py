"""The long fuzzing runs, which the tests only sample.

    python -m tests.hostile.fuzz guided CORPUS [--seconds 300]      # needs `pip install atheris`
    python -m tests.hostile.fuzz mutated [--packets 10000000] [--seed 0] [--corpus CORPUS]

`guided` explores the decoder's branches, as plain Python, and keeps what it finds in the folder CORPUS.
`mutated` feeds the whole compiled pipeline, with every index of every kernel checked.
"""

import argparse
import faulthandler
import os
import tempfile
import time
from pathlib import Path

_HANG_SECONDS = 600  # for one batch, or for compiling


def _watched(batches):
    for frames in batches:
        faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
        yield frames


def run_mutated(arguments):
    with tempfile.TemporaryDirectory() as cache:  # the usual cache holds unchecked code
        os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=cache)
        from tests.hostile.checks import check_decoding, check_pipeline
        from tests.hostile.mutation import mutated, unpack, valid_frames

        found = sorted(arguments.corpus.iterdir()) if arguments.corpus else []
        frames = valid_frames() + [frame for path in found for frame in unpack(path.read_bytes())]
        supply = (arguments.packets, arguments.seed, frames)
        check_decoding(_watched(mutated(*supply)))
        print(check_pipeline(_watched(mutated(*supply)), max_connections=4096))
    print(f"{arguments.packets:,} mutated packets without a fault, in {time.process_time():.0f} CPU seconds")


def run_guided(arguments):
    os.environ["NUMBA_DISABLE_JIT"] = "1"
    import atheris

    with atheris.instrument_imports(include=["cloudidsd"]):
        import cloudidsd.decode.decoder  # noqa: F401
    from tests.hostile.interpreted import decode_strictly
    from tests.hostile.mutation import pack, unpack, valid_frames

    arguments.corpus.mkdir(parents=True, exist_ok=True)
    frames = list(dict.fromkeys(valid_frames()))
    for number in range(0, len(frames), 2):
        (arguments.corpus / f"valid-{number}").write_bytes(pack(frames[number : number + 3]))
    options = [f"-max_total_time={arguments.seconds}", "-max_len=1024", "-timeout=30"]
    options += [f"-artifact_prefix={arguments.corpus}/", "-print_final_stats=1"]

    def try_one(data):
        decode_strictly(unpack(data))

    atheris.Setup(["fuzz", str(arguments.corpus), *options], try_one)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    guided, mutated = commands.add_parser("guided"), commands.add_parser("mutated")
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
