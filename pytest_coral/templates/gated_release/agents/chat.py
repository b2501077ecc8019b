"""Lets a model do the task, through any OpenAI-style chat API. It works on any pack.

Set OPENAI_BASE_URL, OPENAI_MODEL and, if the server wants one, OPENAI_API_KEY. The pack's
task.yaml must pass them on and open the network, under `grader.sandbox`. To compare prompts,
copy this file and change PROMPT.
"""

import json
import os
import urllib.request

PROMPT = "Do the task with the tools, following this policy. Then say briefly what you did."


def run(task, tools):
    messages = [
        {"role": "system", "content": f"{PROMPT}\n\n{task.policy}"},
        {"role": "user", "content": task.instruction},
    ]
    while True:  # The pack's step limit ends a model that never stops.
        message = complete(messages, tools.schemas)
        if not message.get("tool_calls"):
            return message.get("content")
        messages.append(message)
        for call in message["tool_calls"]:
            try:
                result = tools.call(call["function"]["name"], call["function"]["arguments"])
            except tools.Error as error:
                result = {"error": str(error)}
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}
            )


def complete(messages, schemas):
    unset = [name for name in ("OPENAI_BASE_URL", "OPENAI_MODEL") if name not in os.environ]
    if unset:
        raise RuntimeError(f"Set {' and '.join(unset)}, and list them in grader.sandbox.env.")
    headers = {"Content-Type": "application/json"}
    if key := os.environ.get("OPENAI_API_KEY"):
        headers["Authorization"] = f"Bearer {key}"
    body = {"model": os.environ["OPENAI_MODEL"], "messages": messages, "tools": schemas}
    url = f"{os.environ['OPENAI_BASE_URL'].rstrip('/')}/chat/completions"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]
