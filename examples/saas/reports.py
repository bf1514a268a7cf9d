"""The nightly report: an ordinary scheduler sends a message, whose id makes it happen once."""

import logging
from datetime import UTC, datetime

from accounts import User
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from database import db
from fastapi import APIRouter, Request

import runwire

REPORTS = "reports"
"""The id of the run, in each user's space, that gets the reports."""

router = APIRouter()


async def send_report(space: runwire.Client):
    today = datetime.now(UTC).date()
    run = await space.create_run(REPORTS, agents=["reporter"], title="Nightly reports", mode="queue")
    await run.send(f"Write the report of {today}.", id=f"report-{today}")


async def send_reports(client: runwire.Client):
    for [user] in db.execute("SELECT name FROM users").fetchall():
        try:
            await send_report(client.space(user))
        except runwire.RunwireError as error:
            logging.error("No report for %s: %s", user, error.code)


def nightly(client: runwire.Client) -> AsyncIOScheduler:
    """It also runs at each start, in case the app was down at 02:00."""
    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    scheduler.add_job(send_reports, "cron", [client], hour=2, next_run_time=datetime.now(UTC))
    return scheduler


@router.put("/report")
async def send_my_report_now(user: User, request: Request):
    await send_report(request.app.state.runwire.space(user))
