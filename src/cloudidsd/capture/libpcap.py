"""A program that compiles the filter on standard input for the link types in its arguments, to JSON.

Only the first link type must suit the filter; any other that does not gets no instructions.
"""

import json
import sys


def main() -> None:
    from scapy.arch.common import compile_filter
    from scapy.error import Scapy_Exception

    expression = sys.stdin.read()
    programs: list[list[tuple[int, int, int, int]]] = []
    for link_type in map(int, sys.argv[1:]):
        try:
            compiled = compile_filter(expression, linktype=link_type)
        except ImportError:
            sys.exit("filters need libpcap; install the package libpcap0.8 or libpcap")
        except Scapy_Exception as error:
            if not programs:
                sys.exit(str(error))
            programs.append([])
        else:
            steps = compiled.bf_insns[: compiled.bf_len]
            programs.append([(step.code, step.jt, step.jf, step.k % 2**32) for step in steps])
    json.dump(programs, sys.stdout)


if __name__ == "__main__":
    main()
