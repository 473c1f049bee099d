"""The script that a user would write: paho, JSON, one Half-Space Trees for each node, SQLite."""

import json
import sqlite3
import sys

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from river.anomaly import HalfSpaceTrees

LIMITS = {"temperature": (10, 35), "humidity": (20, 70), "pressure": (1000, 1025)}


def main(port: int, path: str) -> None:
    db, models = sqlite3.connect(path), {}
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("CREATE TABLE readings (node, time, temperature, humidity, pressure, score)")

    def on_message(client, _data, message):
        node, rows = message.topic.split("/")[1], []
        if node not in models:
            models[node] = HalfSpaceTrees(limits=LIMITS, seed=0)
        for reading in json.loads(message.payload):
            time = reading.pop("time")
            rows.append((node, time, *reading.values(), models[node].score_one(reading)))
            models[node].learn_one(reading)
        with db:
            db.executemany("INSERT INTO readings VALUES (?, ?, ?, ?, ?, ?)", rows)
        client.publish(f"peer/{node}/ack")

    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = on_message
    client.on_subscribe = lambda *_: print("ready", flush=True)
    client.connect("127.0.0.1", port)
    client.subscribe("peer/+/readings")
    client.loop_forever()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
