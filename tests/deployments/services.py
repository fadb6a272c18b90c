"""PostgreSQL, an S3 server and nginx, as a team puts them around Label Studio. All listen on loopback."""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pytest
from popcat_backend.commands.local_label_studio import LocalLabelStudio, answers
from popcat_backend.commands.processes import Child, free_port

from tests.backend.label_studio import BYTECODE, PROGRAM

SUB_PATH = "/studio"
SLOW_BYTES_A_SECOND = 40_000
NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log access.log;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {
        listen 127.0.0.1:%(public)d;
        client_max_body_size 4m;
        location %(sub_path)s/ {
            proxy_pass http://127.0.0.1:%(studio)d/;
            proxy_set_header Host $http_host;
        }
        # Label Studio hands a browser's request for an upload in a bucket back to nginx.
        location /file_download/http/127.0.0.1:%(s3)d/ {
            internal;
            proxy_pass http://127.0.0.1:%(s3)d/;
        }
    }
    server {
        listen 127.0.0.1:%(slow_s3)d;
        location / {
            limit_rate %(slow)d;
            proxy_pass http://127.0.0.1:%(s3)d;
            proxy_set_header Host $http_host;
        }
    }
}
"""


def program(name, package):
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name, path=os.pathsep.join(folders)) or pytest.skip(f"Needs {name}: install {package}.")


class Site(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.log = folder, self.enter_context((folder / "log.txt").open("a"))
        self.ports = {name: free_port() for name in ("public", "studio", "database", "s3", "slow_s3", "filer")}
        # Browsers resolve this name by themselves. POPCat must never need to.
        self.public_url = f"http://label.localhost:{self.ports['public']}{SUB_PATH}"
        self.proxy_url = self.local("public") + SUB_PATH
        self.key, self.secret = "popcat", secrets.token_hex(16)
        self.account = {"password": secrets.token_hex(8), "token": secrets.token_hex(20)}

    def local(self, name):
        return f"http://127.0.0.1:{self.ports[name]}"

    def start(self):
        self._start_s3()
        self._start_database()
        self._start_nginx()

    def _run(self, name, command):
        return self.enter_context(Child(name, list(map(str, command)), None, self.log))

    def _start_database(self):
        tools = Path(program("initdb", "PostgreSQL")).resolve().parent
        folder, as_user = self.enter_context(TemporaryDirectory()), []
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            as_user = ["setpriv", "--reuid", "nobody", "--regid", "nogroup", "--clear-groups"]
        create = [tools / "initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync", folder]
        subprocess.run([*as_user, *create], check=True, cwd=folder, stdout=self.log)
        address = ["-h", "127.0.0.1", "-p", str(self.ports["database"])]
        server = self._run("PostgreSQL", [*as_user, tools / "postgres", "-D", folder, "-k", folder, "-F", *address])
        server.wait_until(lambda: subprocess.run([tools / "pg_isready", "-q", *address]).returncode == 0, 60)

    def _start_s3(self):
        weed, folder = program("weed", "SeaweedFS (conda-forge and Homebrew have it)"), self.folder / "s3"
        folder.mkdir()
        keys = [{"accessKey": self.key, "secretKey": self.secret}]
        identity = {"name": "test", "credentials": keys, "actions": ["Admin"]}
        (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
        ports = {name: self.ports.get(name) or free_port() for name in ("master", "volume", "filer", "s3")}
        options = [f"-{name}.port={port}" for name, port in ports.items()]
        options += [f"-{name}.port.grpc={free_port()}" for name in ports]
        options += ["-ip=127.0.0.1", f"-dir={folder}", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
        options += ["-volume.max=50", "-volume.preStopSeconds=0", "-s3.port.iceberg=0"]
        server = self._run("SeaweedFS", [weed, "server", "-s3", f"-s3.config={folder / 'keys.json'}", *options])
        server.wait_until(lambda: answers(self.local("s3")), 120)
        self.put("uploads", "readme.txt", b"Label Studio's uploads")

    def _start_nginx(self):
        config = self.folder / "nginx.conf"
        config.write_text(NGINX % (self.ports | {"sub_path": SUB_PATH, "slow": SLOW_BYTES_A_SECOND}))
        server = self._run("nginx", [program("nginx", "nginx"), "-p", self.folder, "-c", config, "-e", "stderr"])
        server.wait_until(lambda: answers(self.local("public")), 30)

    def put(self, bucket, key, content):
        httpx.put(f"{self.local('filer')}/buckets/{bucket}/{key}", content=content, timeout=60).raise_for_status()

    def storage(self, bucket, *, presign, slow=False):
        """The fields of an S3 source storage."""
        return {
            "bucket": bucket,
            "s3_endpoint": self.local("slow_s3" if slow else "s3"),
            "aws_access_key_id": self.key,
            "aws_secret_access_key": self.secret,
            "region_name": "us-east-1",
            "presign": presign,
            "use_blob_urls": True,
        }

    def label_studio(self, uploads):
        """`uploads` is where it keeps them. Each start has the same database, account and port."""
        kept_in = {
            "disk": {},
            "s3": {
                "STORAGE_TYPE": "s3",
                "STORAGE_AWS_ENDPOINT_URL": self.local("s3"),
                "STORAGE_AWS_BUCKET_NAME": "uploads",
                "STORAGE_AWS_ACCESS_KEY_ID": self.key,
                "STORAGE_AWS_SECRET_ACCESS_KEY": self.secret,
                "STORAGE_AWS_REGION_NAME": "us-east-1",
            },
            "minio": {
                "MINIO_STORAGE_ENDPOINT": self.local("s3"),
                "MINIO_STORAGE_BUCKET_NAME": "uploads",
                "MINIO_STORAGE_ACCESS_KEY": self.key,
                "MINIO_STORAGE_SECRET_KEY": self.secret,
            },
        }
        variables = {
            "LABEL_STUDIO_HOST": self.public_url,
            "DJANGO_DB": "postgresql",
            "POSTGRE_HOST": "127.0.0.1",
            "POSTGRE_PORT": str(self.ports["database"]),
            "LOCAL_FILES_SERVING_ENABLED": "true",
            "LOCAL_FILES_DOCUMENT_ROOT": str(self.folder / "media"),
            "DATA_UPLOAD_MAX_MEMORY_SIZE": str(2**20),
            # Its proxy then cuts a slow response after 1 s, not 20.
            "RESOLVER_PROXY_TIMEOUT": "1",
            "RESOLVER_PROXY_BUFFER_SIZE": "4096",
            # boto must never look for a cloud's metadata server.
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
        }
        variables |= BYTECODE | self.account | kept_in[uploads]
        return LocalLabelStudio(PROGRAM, self.folder / "studio", self.ports["studio"], **variables)
