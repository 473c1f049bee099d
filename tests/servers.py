"""The engines of a large installation, private and on loopback: PostgreSQL and a NATS cluster."""

import os
import shutil
import signal
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg

from harness import free_port, listens, need, program, wait_for


def place_of(store):
    """What opens this store again: its folder or its URL."""
    return Path(store.url.database).parent if store.dialect.name == "sqlite" else str(store.url)


class Postgres:
    def __init__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        programs = need(found, "PostgreSQL is not installed")[-1].parent
        # It refuses to run as root, and another user cannot enter pytest's folders.
        self._folder, self.port, self._numbers = tempfile.mkdtemp(), free_port(), count()
        as_user = {"cwd": self._folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(self._folder, "nobody")
            as_user["user"] = "nobody"
        initdb = [programs / "initdb", "--no-sync", "-A", "trust", "-E", "UTF8", "-U", "oddmote"]
        subprocess.run([*initdb, "-D", "data"], check=True, **as_user)
        server = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port)]
        server += ["-c", "fsync=off"]  # no test cuts its power, and synced files are slow to delete
        self.process = subprocess.Popen([*server, "-k", ""], stderr=subprocess.DEVNULL, **as_user)
        ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        wait_for(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL")

    def url(self, database):
        return f"postgresql://oddmote@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as db:
            db.execute(statement)

    def new_database(self):
        name = f"test{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def close(self):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        shutil.rmtree(self._folder)


class NatsCluster:
    """Three members that speak MQTT, set up as docs/scaling.md says."""

    def __init__(self, processes, folder):
        self.ports, routes = [free_port() for _ in range(3)], [free_port() for _ in range(3)]
        self.urls = [f"mqtt://127.0.0.1:{port}" for port in self.ports]
        peers = ", ".join(f"nats://127.0.0.1:{port}" for port in routes)
        self.members = []
        for i, (port, route) in enumerate(zip(self.ports, routes, strict=True)):
            config = folder / f"nats-{i}.conf"
            config.write_text(f"""
                server_name: member-{i}
                listen: 127.0.0.1:{free_port()}
                max_payload: 8MB
                jetstream {{ store_dir: "{folder / f"nats-{i}"}" }}
                cluster {{ name: oddmote, listen: 127.0.0.1:{route}, routes: [{peers}] }}
                mqtt {{ listen: 127.0.0.1:{port}, stream_replicas: 3 }}
            """)
            self.members.append(processes.start(program("nats-server"), "-c", config))
        wait_for(lambda: all(map(listens, self.ports)), "NATS")
