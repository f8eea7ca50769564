import os
import tempfile

# Tests leave the user's kernel cache alone, and share one among their processes.
os.environ.setdefault("TORCHIDENT_CACHE", tempfile.mkdtemp(prefix="torchident-tests-"))
