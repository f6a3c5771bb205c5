"""docker-compose.yml as Compose reads it, with its commands run as processes: no engine is used."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import tomllib
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml

from harness import EASY, ROOT, eventually, ponder, ponder_json
from ponder import Client
from ponder.settings import Settings
from ponder.settings.tools import ToolConfig
from ponder.testing import ScriptedModel
from ponder_service.cli import servers
from ponder_service.local.postgres import Postgres
from ponder_service.local.programs import POSTGRES, program_folder

COMPOSE = "docker-compose >=2.24"
REDIS = "redis-server 8.*"
PROMETHEUS = "prometheus >=2.34"
EXAMPLE = (ROOT / ".env.example").read_text()


def programs(spec):
    return program_folder(Settings().cache, spec)


def read_compose(folder):
    command = [programs(COMPOSE) / "docker-compose", "--profile", "monitoring", "config"]
    return ponder("--format", "json", command=command, cwd=folder, env={"HOME": str(folder)})


@pytest.fixture
def checkout(tmp_path):
    """A folder that is set up as the example's own comment says."""
    for name in ("docker-compose.yml", ".env.example"):
        shutil.copy(ROOT / name, tmp_path)
    recipe = textwrap.dedent("\n".join(re.findall(r"^#(   .*)", EXAMPLE, re.MULTILINE)))
    subprocess.run(["sh", "-c", recipe], cwd=tmp_path, check=True)
    (tmp_path / "keys.env").write_text("MAIN_KEY=the-models-key\n")
    return tmp_path


@pytest.fixture
def services(checkout):
    done = read_compose(checkout)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_no_password_has_a_default(checkout):
    filled = (checkout / ".env").read_text()
    secrets = re.findall(r"^(\w+)=$", EXAMPLE, re.MULTILINE)
    assert len(secrets) == 5
    for name in secrets:
        (checkout / ".env").write_text(f"{filled}{name}=\n")
        done = read_compose(checkout)
        assert (done.returncode != 0, name in done.stderr) == (True, True)


def test_each_optional_setting_reaches_only_the_service_that_it_is_for(checkout):
    names = re.findall(r"^# (\w+)=$", EXAMPLE, re.MULTILINE)
    with (checkout / ".env").open("a") as settings:
        settings.writelines(f"{name}={name}\n" for name in names)
    reached = {
        (value, service, variable)
        for service, fields in json.loads(read_compose(checkout).stdout)["services"].items()
        for variable, value in fields.get("environment", {}).items()
        if value in names
    }
    assert reached == {
        ("OPERATOR_KEY", "api", "PONDER_OPERATOR_KEY"),
        ("ANALYTICS_SCHEMA", "migrate", "PONDER_ANALYTICS_SCHEMA"),
        ("FLOWER_LOG_LEVEL", "flower", "PONDER_LOG_LEVEL"),
        ("FLOWER_LOG_FORMAT", "flower", "PONDER_LOG_FORMAT"),
    }


def test_services_are_checked_private_and_given_time_to_stop(checkout, services):
    for name, service in services.items():
        assert name == "migrate" or service["healthcheck"]["test"]
        assert {port["host_ip"] for port in service.get("ports", [])} <= {"127.0.0.1"}
        assert ("MAIN_KEY" in service.get("environment", {})) == (name in ("api", "worker"))
        for mount in service.get("volumes", []):
            if mount["type"] == "bind" and mount["target"] != "/etc/ponder":
                assert (ROOT / Path(mount["source"]).relative_to(checkout)).exists()
    worker = services["worker"]
    assert not {"ports", "container_name"} & set(worker), "either would prevent --scale"
    minutes, seconds = re.fullmatch(r"(?:(\d+)m)?(\d+)s", worker["stop_grace_period"]).groups("0")
    assert int(minutes) * 60 + int(seconds) > servers.GRACE_SECONDS + ToolConfig().timeout_seconds


def test_the_image_is_not_roots_and_is_given_what_the_wheel_needs():
    assert re.findall(r"^USER (.*)", (ROOT / "ops/Dockerfile").read_text(), re.M) == ["10001"]
    given = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    recipe = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = recipe["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = [recipe["project"]["readme"], *recipe["project"]["license-files"]]
    assert {*needed, *(package.split("/")[0] for package in packages)} <= set(given)


class Host(ExitStack):
    """Stands in for the engine. Only addresses and paths differ from those in the file."""

    def __init__(self, services, folder, postgres_port):
        super().__init__()
        self.services, self.folder = services, folder
        self.ports = {"5432": postgres_port} | {p: free_port() for p in ("6379", "8000", "5555")}
        folders = [Path(sys.executable).parent, programs(REDIS), programs(POSTGRES), os.defpath]
        self._image = {
            "PATH": os.pathsep.join(map(str, folders)),
            "PONDER_HOME": str(folder / "home"),
            "PONDER_CACHE": str(Settings().cache),
        }

    def local(self, text):
        text = re.sub(r"\b(5432|6379|8000|5555)\b", lambda port: str(self.ports[port[0]]), text)
        text = re.sub(r"(?<=@)(postgres|redis)(?=:)|0\.0\.0\.0", "127.0.0.1", text)
        return text.replace("/tmp/ponder-alive", str(self.folder / "alive"))

    def inside(self, name):
        given = self.services[name]["environment"]
        environment = self._image | {key: self.local(value) for key, value in given.items()}
        return {"env": environment, "cwd": self.folder / "config"}

    def start(self, name, *more):
        command = [*map(self.local, self.services[name]["command"]), *more]
        process = self.enter_context(subprocess.Popen(command, **self.inside(name)))
        self.callback(process.kill)
        return process

    def healthy(self, name):
        form, *words = map(self.local, self.services[name]["healthcheck"]["test"])
        return ponder(command=words, shell=form == "CMD-SHELL", **self.inside(name)).returncode == 0

    def listens(self, port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.ports[port])) == 0

    def url(self, port):
        return f"http://127.0.0.1:{self.ports[port]}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def host(checkout, services):
    """With the embedded Postgres in place of the image, which makes this login and database."""
    given = services["postgres"]["environment"]
    postgres = Postgres(Settings(home=checkout / "servers"))
    postgres.password_file.write_text(given["POSTGRES_PASSWORD"])
    (checkout / "config").mkdir()
    with postgres.running(), Host(services, checkout, postgres.port) as host:
        with psycopg.connect(postgres.url, autocommit=True) as db:
            db.execute(f"CREATE DATABASE {given['POSTGRES_DB']} OWNER {given['POSTGRES_USER']}")
        yield host


@pytest.mark.deployment
def test_the_files_commands_run_a_job_and_pass_their_health_checks(host, services):
    model = host.enter_context(ScriptedModel())
    (host.folder / "config/ponder.toml").write_text(model.config() + 'api_key_env = "MAIN_KEY"\n')
    ours, checked = ("api", "worker", "flower"), ("redis", "api", "worker", "flower")
    assert [name for name in checked if host.healthy(name)] == []

    host.start("redis", "--bind", "127.0.0.1")
    eventually(lambda: host.healthy("postgres") and host.healthy("redis"))
    assert [at_once.wait() for at_once in [host.start("migrate"), host.start("migrate")]] == [0, 0]
    processes = [host.start(name) for name in ours]
    eventually(lambda: host.listens("8000") and host.listens("5555") and host.healthy("worker"))
    assert [name for name in checked if not host.healthy(name)] == []

    key = ponder_json("tenant", "add", "acme", command=["ponder"], **host.inside("api"))["api_key"]
    with Client(host.url("8000"), key) as client:
        job = client.run(EASY, mode="quick")
    assert job.status == "completed"
    login = ("ponder", services["flower"]["environment"]["PONDER_FLOWER_PASSWORD"])
    with httpx.Client(base_url=host.url("5555"), auth=login) as flower:
        eventually(lambda: str(job.id) in flower.get("/api/tasks").text)
    token = services["api"]["environment"]["PONDER_METRICS_TOKEN"]
    with httpx.Client(base_url=host.url("8000")) as api:
        assert api.get("/metrics").is_client_error
        assert api.get("/metrics", headers={"Authorization": f"Bearer {token}"}).is_success

    for process in processes:
        process.send_signal(signal.SIGTERM)
    assert [process.wait() for process in processes] == [0, 0, 0]


@pytest.mark.deployment
def test_prometheus_accepts_its_files_and_scrapes_the_api(host, services):
    token = host.folder / "metrics_token"
    token.write_text(services["api"]["environment"]["PONDER_METRICS_TOKEN"])
    config = host.folder / "prometheus.yml"
    text = (ROOT / "ops/monitoring/prometheus.yml").read_text().replace("15s", "1s")
    text = text.replace("/run/secrets", str(host.folder)).replace("api:", "127.0.0.1:")
    config.write_text(host.local(text))
    shutil.copy(ROOT / "ops/monitoring/alerts.yml", host.folder)

    host.start("redis", "--bind", "127.0.0.1")
    assert host.start("migrate").wait() == 0
    host.start("api")
    host.ports["9090"] = free_port()
    command = [programs(PROMETHEUS) / "prometheus", f"--config.file={config}"]
    command.append(f"--web.listen-address=127.0.0.1:{host.ports['9090']}")
    prometheus = host.enter_context(subprocess.Popen(command, cwd=host.folder))
    host.callback(prometheus.kill)
    api = host.enter_context(httpx.Client(base_url=f"{host.url('9090')}/api/v1"))

    def has_scraped():
        assert prometheus.poll() is None, "Prometheus ends on a file that it cannot read"
        return host.listens("9090") and '"health":"up"' in api.get("/targets").text

    def health_of_rules():
        groups = api.get("/rules").json()["data"]["groups"]
        return {rule["health"] for group in groups for rule in group["rules"]}

    eventually(has_scraped)
    eventually(lambda: health_of_rules() == {"ok"})
    dashboard = json.loads((ROOT / "ops/monitoring/dashboard.json").read_text())
    for target in (target for panel in dashboard["panels"] for target in panel["targets"]):
        query = re.sub(r"\$__\w+", "5m", target["expr"])
        assert api.get("/query", params={"query": query}).is_success, query


def test_grafana_is_given_the_data_source_that_the_dashboard_names():
    folder = ROOT / "ops/monitoring"
    provisioned = yaml.safe_load((folder / "grafana/datasources/prometheus.yml").read_text())
    [source] = provisioned["datasources"]
    named = re.findall(r'"datasource":\s*({.*?})', (folder / "dashboard.json").read_text(), re.S)
    assert {json.loads(one)["uid"] for one in named} == {source["uid"]}
