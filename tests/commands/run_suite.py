"""Runs unittest, and exits with 77, which CTest shows as a skip, if every case was skipped."""

import sys
import unittest


class Result(unittest.TextTestResult):
    has_checked = False

    def addSuccess(self, test):
        super().addSuccess(test)
        self.has_checked = True

    def addSubTest(self, test, subtest, error):
        super().addSubTest(test, subtest, error)
        self.has_checked = True


if __name__ == "__main__":
    runner = unittest.TextTestRunner(resultclass=Result, verbosity=2)
    result = unittest.main(module=None, testRunner=runner, exit=False).result
    if result.wasSuccessful() and not result.has_checked and result.skipped:
        sys.exit(77)
    sys.exit(0 if result.wasSuccessful() and result.has_checked else 1)
