"""An S3 server on loopback, for tests."""

import contextlib
import os
from unittest.mock import patch

from moto.server import ThreadedMotoServer
from pyarrow import fs

SECRET = "not-a-real-secret"
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "tester",
    "AWS_SECRET_ACCESS_KEY": SECRET,
    # Clients would otherwise ask a cloud's metadata address for credentials and a region.
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_PROXY": "127.0.0.1",
}


@contextlib.contextmanager
def s3_server():
    """Gives the function from a folder's name to its URI."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    options = f"scheme=http&endpoint_override=127.0.0.1:{server.get_host_and_port()[1]}"
    try:
        with patch.dict(os.environ, CREDENTIALS):
            system, root = fs.FileSystem.from_uri(f"s3://lab?{options}&allow_bucket_creation=true")
            system.create_dir(root)
            yield lambda name: f"s3://lab/{name}?{options}"
    finally:
        server.stop()
