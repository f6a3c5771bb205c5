"""Enqueues DBOS's workflows from outside its worker, as Ponder's jobs are submitted."""

import json
import os
import sys

from dbos import DBOSClient

client = DBOSClient(system_database_url=os.environ["DATABASE_URL"])
print("Ready", flush=True)
for line in sys.stdin:
    for number in json.loads(line):
        client.enqueue({"queue_name": "jobs", "workflow_name": "job"}, number)
