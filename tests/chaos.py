"""Real nodes, a gateway and a broker under overlapping faults, and an audit of what was stored."""

import json
import random
import signal
import socket
import subprocess
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from threading import Thread

from harness import Listener, Mosquitto, wait_for
from oddmote.core.messages import Batch
from oddmote.core.times import to_datetime
from oddmote.gateway.store import History, open_store
from oddmote.node.notices import Notices
from oddmote.node.spool import Spool


class Wire:
    """A TCP relay. While it is cut it swallows every byte, and neither end is told."""

    def __init__(self, port):
        self._server, self._port = socket.create_server(("127.0.0.1", 0)), port
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self._sockets, self._cut = [], False
        Thread(target=self._accept, daemon=True).start()

    def stop(self, _signal):
        self._cut = True

    def start(self):
        """The connections that lost bytes are reset."""
        while self._sockets:
            _hang_up(self._sockets.pop())
        self._cut = False

    def close(self):
        _hang_up(self._server)
        self.start()

    def _accept(self):
        with suppress(OSError):
            while near := self._server.accept()[0]:
                try:
                    far = socket.create_connection(("127.0.0.1", self._port))
                except OSError:
                    near.close()
                    continue
                self._sockets += [near, far]
                for ends in ((near, far), (far, near)):
                    Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not self._cut:
                    target.sendall(data)
        _hang_up(target)


def _hang_up(one):
    with suppress(OSError), one:
        one.shutdown(socket.SHUT_RDWR)


class Daemon:
    def __init__(self, processes, *command):
        self._start = lambda: processes.oddmote(*command, stdin=subprocess.PIPE)
        self.start()

    def start(self):
        self.process = self._start()

    def is_up(self):
        return " of site " in self.process.log.read_text()

    def stop(self, how):
        assert self.process.poll() is None, self.process.log.read_text()
        self.process.send_signal(how)
        status = self.process.wait(60)
        assert status == (-how if how == signal.SIGKILL else 0), self.process.log.read_text()


class Node(Daemon):
    """It notes each reading that it was given, and those that its outbox held when it stopped."""

    def __init__(self, processes, folder, name, *options):
        self.name, self._state = name, folder / name
        self.lives, self.ends, self.spooled = [], [], set()
        super().__init__(processes, "node", "--id", name, "--state", self._state, *options)

    def start(self):
        super().start()
        self.lives.append({})

    def feed(self, readings):
        """Values by time. A node that is not running misses them."""
        if self.process.returncode is None and self.is_up():
            for when, values in readings.items():
                line = json.dumps({"time": to_datetime(when).isoformat(), **values})
                self.process.stdin.write(f"{line}\n".encode())
            self.process.stdin.flush()
            self.lives[-1] |= dict.fromkeys(readings, time.monotonic())

    def stop(self, how):
        self.ends.append(time.monotonic())
        super().stop(how)
        with closing(Spool(self._state / "outbox.db", 1 << 30, Notices())) as spool:
            for row in spool.rows():
                self.spooled.update(Batch.decode(row.payload).reports.times.tolist())

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(120) == 0, self.process.log.read_text()


def audit(history, nodes, acks=()):
    """Counts of reports. One is lost if it is not stored although it was in an outbox on disk,
    or acknowledged, or given to a node before one that is stored, or to one that ran to its end."""
    stored, ends, found = defaultdict(Counter), Counter(), Counter()
    for name, batch in history.batches():
        stored[name].update(batch.reports.times.tolist())
        ends[batch.boot] = max(ends[batch.boot], batch.end)
    found["lost"] = max((max(0, ack["end"] - ends[ack["boot"]]) for ack in acks), default=0)
    for node in nodes:
        own, owed = stored[node.name], node.spooled | node.lives[-1].keys()
        for life, end in zip(node.lives, node.ends, strict=False):
            last = max(life.keys() & own.keys(), default=0)
            owed |= {when for when in life if when < last}
            ages = [end - given for when, given in life.items() if when > last]
            found["never_in_an_outbox"] += len(ages)
            found["oldest_of_those_s"] = max(found["oldest_of_those_s"], *ages, 0)
        found["stored"] += own.total()
        found["doubled"] += own.total() - len(own)
        found["lost"] += len(owed - own.keys())
    return found


def scored(history):
    blocks = history.scores()
    return Counter((one.node, when) for one in blocks for when in one.rows["time"].tolist())


class Storm:
    """Replays a recording, over and over, at `rate` readings a second on each node."""

    def __init__(self, processes, folder, recording, bundle_path, rate):
        self._recording, self._rate, self._fed, self._folder = recording, rate, 0, folder
        self.broker = Mosquitto(processes, folder)
        self.listener = Listener(self.broker.port)
        self.wires = near, far = Wire(self.broker.port), Wire(self.broker.port)
        options = [
            "--state",
            folder / "gateway",
            "--broker",
            near.url,
            "--grace",
            2,
            "--http",
            "off",
        ]
        self.gateway = Daemon(processes, "gateway", *options, "--bundle", bundle_path)
        self.nodes = [
            Node(processes, folder, name, "--broker", far.url, "--bundle", bundle_path)
            for name in recording.tracks
        ]

    def run(self, seed, faults, reports):
        rng, done, parts = random.Random(seed), 0, [self.gateway, self.broker, *self.wires]
        victims = [self.gateway, self.broker, self.nodes[0]]  # single kills let weak designs pass
        while done < faults or sum(len(life) for one in self.nodes for life in one.lives) < reports:
            self._until_it_flows()
            for victim in victims:
                self._feed(rng.uniform(0, 0.5))
                how = signal.SIGKILL if not done or rng.random() < 0.75 else signal.SIGTERM
                victim.kill() if victim is self.broker else victim.stop(how)
                if done % 5 == 0 and victim is victims[-2]:
                    self._feed(5)  # long enough for outboxes to go to disk
            for victim in rng.sample(victims, len(victims)):
                victim.start()
            done += len(victims)
            victims = [
                *rng.sample(parts, rng.randint(1, 3)),
                *rng.sample(self.nodes, rng.randint(1, 2)),
            ]
        self._until_it_flows()
        self._feed(0.2)
        for node in self.nodes:
            node.finish()
        history = History(open_store(self._folder / "gateway"), "default")
        found = audit(history, self.nodes, self.listener.json("/ack"))
        wait_for(lambda: len(scored(history)) >= found["stored"], "every score", 120)
        self.gateway.stop(signal.SIGTERM)
        scores, counters = scored(history), history.overview().counters
        found.update(faults=done, scored_twice=scores.total() - len(scores))
        found.update({name: counters.get(name, 0) for name in ("late", "setbacks")})
        return dict(found)

    def close(self):
        for part in (self.listener, *self.wires):
            part.close()

    def _until_it_flows(self):
        def flows():
            self._feed(0.1)
            acknowledged = any(t.endswith("/ack") for t, _ in self.listener.messages[before:])
            return acknowledged and all(one.is_up() for one in (self.gateway, *self.nodes))

        before = len(self.listener.messages)
        wait_for(flows, "an acknowledgement")

    def _feed(self, seconds):
        recording = self._recording
        for _ in range(round(seconds * 10)):
            rows = range(self._fed, self._fed + self._rate // 10)
            self._fed = rows.stop
            for node, track in zip(self.nodes, recording.tracks.values(), strict=True):
                times = (recording.start + row * recording.period for row in rows)
                values = track.values.take(rows, axis=0, mode="wrap").tolist()
                named = (dict(zip(track.channels, one, strict=True)) for one in values)
                node.feed(dict(zip(times, named, strict=True)))
            time.sleep(0.1)
