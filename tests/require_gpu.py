"""`pytest --require-gpu`: a run that shows nothing of the GPU fails."""

from unittest import mock

import pytest

from anne_core import _places
from bench.usable_gpu import require_gpu

# Such a test is for another kind of machine. Any other skip hides something.
EXCUSES = ("needs the emulator's build", "needs a machine without a GPU", "needs 12 GB")


class RequireGpu:
    def __init__(self):
        self.calls = 0
        self.skipped = []
        self.failure = ""

    def pytest_sessionstart(self):
        try:
            require_gpu()
        except SystemExit as refusal:
            raise pytest.UsageError(str(refusal)) from None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        run = _places.Gpu.run

        def counted(place, *arguments):
            run(place, *arguments)
            self.calls += 1

        with mock.patch.object(_places.Gpu, "run", counted):
            return (yield)

    def pytest_runtest_logreport(self, report):
        if report.skipped and not any(excuse in str(report.longrepr) for excuse in EXCUSES):
            self.skipped.append(report.nodeid)

    pytest_collectreport = pytest_runtest_logreport

    def pytest_sessionfinish(self, session):
        if session.exitstatus != pytest.ExitCode.OK or (self.calls and not self.skipped):
            return
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self.skipped:
            self.failure = f"{len(self.skipped)} skipped, such as {self.skipped[0]}"
        else:
            self.failure = "no test ran a kernel on the GPU"

    def pytest_unconfigure(self):
        # After pytest's own summary, since `make gpu-check` quotes the last line.
        if self.failure:
            print(f"FAILED --require-gpu: {self.failure}")
