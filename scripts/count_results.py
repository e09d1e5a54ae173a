"""Prints "N passed, N failed, N skipped" for JUnit XML reports from lit and pytest."""

import argparse
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def classify(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path, nargs="+")
    counts = Counter(
        classify(case)
        for report in parser.parse_args().reports
        for case in ElementTree.parse(report).iter("testcase")
    )
    print(", ".join(f"{counts[key]} {key}" for key in ("passed", "failed", "skipped")))


if __name__ == "__main__":
    main()
