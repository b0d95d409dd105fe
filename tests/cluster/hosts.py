"""A standalone Spark cluster and an S3 API, all on loopback."""

import contextlib
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil
from pyarrow import fs

from nextcart.home import cache_folder

CHECKOUT = Path(__file__).parents[2]
LOOPBACK = "127.0.0.1"
JOB_SECONDS = 900


def free_port():
    """Below the range that the system hands out, even with the 10,000 that SeaweedFS adds for gRPC."""
    while True:
        port = random.randrange(13_000, 22_000)
        if not (listening(port) or listening(port + 10_000)):
            return port


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_for(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError, LookupError, ValueError):
            if result := condition():
                return result
        time.sleep(0.1)
    raise TimeoutError(f"Waited {seconds} s for {what}")


def get_json(port, path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return json.load(direct.open(f"http://{LOOPBACK}:{port}/{path}", timeout=10))


def start(command, log, **options):
    with log.open("a") as output:
        return subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, start_new_session=True, **options
        )


def kill(process):
    """As if its machine had failed: the process and all that it started."""
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(signal.SIGKILL)
    process.wait()


class Standalone:
    """A master and two workers of one core. Each worker has its own folders, and a Python without nextcart."""

    def __init__(self, folder, python=sys.executable, memory="1500m", short_jobs=True):
        self.folder, self.python, self.memory = Path(folder), str(python), memory
        self.port, self.master_page, self.job_page = free_port(), free_port(), free_port()
        self.url, self.processes = f"spark://{LOOPBACK}:{self.port}", {}
        ask = [self.python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
        packages = Path(subprocess.run(ask, capture_output=True, text=True, check=True).stdout.strip())
        self.home = packages / "pyspark"
        (self.folder / "a driver").mkdir(parents=True, exist_ok=True)
        # -S skips the .pth file through which an editable install is found.
        self.bare_python = self.folder / "python"
        self.bare_python.write_text(f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{packages}" exec "{self.python}" -S "$@"\n')
        self.bare_python.chmod(0o755)
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("PYSPARK", "AWS_"))
        }
        self.environment |= {"SPARK_HOME": str(self.home), "SPARK_LOCAL_IP": LOOPBACK, "SPARK_DAEMON_MEMORY": "400m"}
        self.environment |= {
            "AWS_EC2_METADATA_DISABLED": "true",
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        }

        if short_jobs:  # They would end before the optimising compiler had paid for itself.
            self.environment["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1"

    def __enter__(self):
        self._daemon("master", "master.Master", "--port", self.port, "--webui-port", self.master_page)
        wait_for(lambda: listening(self.port), "the master")
        self.start_workers()
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            kill(process)

    def start_workers(self):
        """Start any that is not running."""
        for name in {"worker1", "worker2"} - self.processes.keys():
            sizes = ("--cores", 1, "--memory", self.memory, "--work-dir", self.folder / name / "work")
            self._daemon(name, "worker.Worker", *sizes, "--webui-port", 0, self.url)
        wait_for(lambda: get_json(self.master_page, "json/")["aliveworkers"] == 2, "two workers")

    def kill_worker(self):
        kill(self.processes.pop("worker2"))

    def submit(self, *job, options=(), environment=None):
        """Start a job through spark-submit.sh, from a folder outside the checkout."""
        settings = {
            "spark.driver.host": LOOPBACK,
            "spark.ui.port": self.job_page,
            "spark.pyspark.python": self.bare_python,
            "spark.pyspark.driver.python": self.python,
            "spark.executor.memory": self.memory,
            "spark.executor.heartbeatInterval": "300ms",  # So that the job's page shows what tasks are doing.
            "spark.cores.max": 2,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.hadoop.fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        }
        command = [CHECKOUT / "spark-submit.sh", "--master", self.url]
        command += [word for key, value in settings.items() for word in ("--conf", f"{key}={value}")]
        variables = self.environment | {"PYSPARK_DRIVER_PYTHON": self.python} | (environment or {})
        log = self.folder / f"{job[0]}-{time.time_ns()}.log"
        return Job(start([*command, *options, *job], log, cwd=self.folder / "a driver", env=variables), log)

    def run(self, *job, **details):
        """Run a job that must succeed, and return what it printed."""
        status, printed = self.submit(*job, **details).finish()
        assert status == 0, printed[-6000:]
        return printed

    def running_stages(self):
        (application,) = get_json(self.job_page, "api/v1/applications")
        return get_json(self.job_page, f"api/v1/applications/{application['id']}/stages?status=active")

    def _daemon(self, name, role, *options):
        own = self.folder / name
        # Kernels are kept by their source, so a copy only saves each worker half a minute of compiling.
        shutil.copytree(cache_folder("kernels"), own / "cache" / "kernels", dirs_exist_ok=True)
        variables = self.environment | {
            "NEXTCART_CACHE": str(own / "cache"),
            "SPARK_LOCAL_DIRS": str(own),
            "PYTHONPATH": "",
        }
        command = [self.home / "bin" / "spark-class", f"org.apache.spark.deploy.{role}", "--host", LOOPBACK, *options]
        self.processes[name] = start(command, own / "log", cwd=own, env=variables)


class Job:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def finish(self, seconds=JOB_SECONDS):
        """The exit status, and what the job printed."""
        try:
            return self.process.wait(seconds), self.log.read_text()
        finally:
            if self.process.poll() is None:
                kill(self.process)


class ObjectStore:
    """SeaweedFS, with one bucket."""

    url = "s3a://shop"

    def __init__(self, folder):
        self.folder, self.port = Path(folder), free_port()
        self.environment = {
            "AWS_ACCESS_KEY_ID": "nextcart-test",
            "AWS_SECRET_ACCESS_KEY": "a-secret-for-tests",
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{self.port}",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __enter__(self):
        key, secret, region, endpoint, _ = self.environment.values()
        identity = {"name": "test", "credentials": [{"accessKey": key, "secretKey": secret}], "actions": ["Admin"]}
        self.folder.mkdir(exist_ok=True)
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            shutil.which("weed"),
            "server",
            "-dir=.",
            f"-ip={LOOPBACK}",
            f"-ip.bind={LOOPBACK}",
            "-volume.max=100",
        ]
        command += [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
        command += ["-master.telemetry=false", "-master.volumeSizeLimitMB=1024"]
        command += ["-s3", f"-s3.port={self.port}", "-s3.port.iceberg=0", "-s3.config=s3.json"]
        self.process = start(command, self.folder / "log", cwd=self.folder)
        self.files = fs.S3FileSystem(
            access_key=key, secret_key=secret, region=region, endpoint_override=endpoint, allow_bucket_creation=True
        )
        wait_for(lambda: listening(self.port) and self.files.create_dir("shop") is None, "SeaweedFS")
        return self

    def __exit__(self, *_):
        kill(self.process)

    def upload(self, file, name):
        fs.copy_files(str(file), f"shop/{name}", destination_filesystem=self.files)
        return f"{self.url}/{name}"

    def download(self, name, file):
        fs.copy_files(f"shop/{name}", str(file), source_filesystem=self.files)
        return file
