"""An agent that speaks the Agent Client Protocol from a script. Usage: acp_agent.py FOLDER

FOLDER/acp.json maps a method to a list of answers, of which the last is repeated. `ROLE:method` comes before `method`.
An answer is a list of actions: {"update": ...}, {"ask": method, "params": ...}, {"print": text}, {"sh": script} or
{"exit": code}, and then {"result": ...} or {"error": ...}. All that it receives is added to FOLDER/received.jsonl.
"""

import json
import os
import subprocess
import sys

FOLDER, ROLE = sys.argv[1], os.environ.get("AGENT_FLOW_ROLE", "")
USUAL = {"initialize": {"protocolVersion": 1}, "session/new": {"sessionId": "s1"}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    message = json.loads(sys.stdin.readline() or sys.exit())
    with open(f"{FOLDER}/received.jsonl", "a") as log:  # noqa: PTH123
        log.write(json.dumps(message | {"role": ROLE}) + "\n")
    return message


def actions_for(method):
    with open(f"{FOLDER}/acp.json") as file, open(f"{FOLDER}/received.jsonl") as log:  # noqa: PTH123
        script, received = json.load(file), [json.loads(line) for line in log]
    answers = script.get(f"{ROLE}:{method}") or script.get(method) or [[{"result": USUAL.get(method, {})}]]
    count = sum(each.get("method") == method and each["role"] == ROLE for each in received)
    return answers[min(count, len(answers)) - 1]


while request := receive():
    os.chdir(request["params"].get("cwd", "."))
    for action in actions_for(request["method"]):
        if "update" in action:
            send(method="session/update", params={"sessionId": "s1"} | action)
        elif "ask" in action:
            send(id=request["id"], method=action["ask"], params={"sessionId": "s1"} | action["params"])
            receive()
        elif "print" in action:
            print(action["print"], end="", flush=True)
        elif "sh" in action:
            subprocess.run(action["sh"], shell=True, check=True)
        elif "exit" in action:
            sys.exit(action["exit"])
        else:
            send(id=request["id"], **action)
