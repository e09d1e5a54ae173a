"""Prints "N passed, N failed, N skipped" for a JUnit XML report from lit."""

import argparse
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def classify(case: ElementTree.Element) -> str:
    if case.find("failure") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    report = ElementTree.parse(parser.parse_args().report)
    counts = Counter(classify(case) for case in report.iter("testcase"))
    print(", ".join(f"{counts[key]} {key}" for key in ("passed", "failed", "skipped")))


if __name__ == "__main__":
    main()
