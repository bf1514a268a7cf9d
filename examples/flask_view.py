"""A Flask view that talks to the agent `assistant`, on the broker at RUNWIRE_URL.

flask --app examples/flask_view run

Then: curl -d text=Hello http://127.0.0.1:5000/chats/chat-1

A real view checks who calls, and passes their `space=` to `connect_sync`.
"""

import os

import flask

import runwire

URL = os.environ.get("RUNWIRE_URL", "tcp://127.0.0.1:7420")
app = flask.Flask(__name__)


@app.post("/chats/<chat_id>")
def send(chat_id: str):
    with runwire.connect_sync(URL) as client:
        run = client.create_run(chat_id, agents=["assistant"])
        answer = run.send(flask.request.form["text"]).result()
    return {"answer": answer[-1].text}


@app.errorhandler(runwire.RunwireError)
def refuse(error: runwire.RunwireError):
    status = {"invalid": 400, "turn_ended": 409}.get(error.code, 502)
    return {"error": error.code, "message": error.message}, status
