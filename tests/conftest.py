import os
import shutil
import tempfile


def pytest_configure(config):
    """Tests leave the user's kernel cache alone, and share a new one among their processes."""
    if "TORCHIDENT_CACHE" not in os.environ:
        folder = os.environ["TORCHIDENT_CACHE"] = tempfile.mkdtemp(prefix="torchident-tests-")
        config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
