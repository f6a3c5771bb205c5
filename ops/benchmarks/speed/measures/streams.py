"""How late events arrive, with a thousand streams open on one API process."""

import asyncio
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from statistics import quantiles
from uuid import UUID

import aiohttp

from ponder.testing.processes import Broken
from speed.bench import Bench
from speed.provider import Provider
from speed.report import Figure, say
from speed.site import BenchSite, relay
from speed.workload import SLOTS

STREAMS = 1000
JOBS_A_RUN = 128
CALLS = 2
MODEL_SECONDS = 0.5
_OPENED_AT_ONCE = 50
_HUNG_SECONDS = 900


@dataclass
class _Feed:
    times: list[float] = field(default_factory=list)
    """When each event was written, which is a little before its commit."""
    delays: list[float] = field(default_factory=list)


def measure(bench: Bench) -> Iterator[Figure]:
    streams, each = bench.sized(STREAMS), bench.sized(JOBS_A_RUN)
    measured = slice(SLOTS, SLOTS + bench.runs * each)  # The first to be admitted warm up.
    with Provider() as provider, BenchSite(bench, provider.url) as site:
        provider.seconds = MODEL_SECONDS
        say(f"Ponder's API has pid {site.spawn_api().pid}.")
        # A stream closes with its job, so enough jobs wait behind these to keep the number up.
        jobs = site.submit(range(measured.stop + streams + 2 * SLOTS), relay(CALLS))
        feeds, still_open = asyncio.run(_follow(site, jobs, measured))
    if still_open < streams:
        raise Broken(f"Only {still_open} of {streams} streams were open at the end.")

    runs = [feeds[start : start + each] for start in range(0, len(feeds), each)]
    cuts = [quantiles([1000 * d for feed in run for d in feed.delays], n=100) for run in runs]
    times = [[moment for feed in run for moment in feed.times] for run in runs]
    what = f"Commit to arrival with {streams:,} streams open, 95th percentile"
    yield Figure(what, [cut[94] for cut in cuts], "{:.0f} ms", ("at most", 250))
    yield Figure("50th percentile", [cut[49] for cut in cuts], "{:.0f} ms")
    yield Figure("Events", [len(run) / (max(run) - min(run)) for run in times], "{:.0f} a second")


async def _follow(site: BenchSite, jobs: list[UUID], measured: slice) -> tuple[list[_Feed], int]:
    """The feeds of the measured jobs, and how many streams outlasted them."""
    async with aiohttp.ClientSession(
        site.api_url,
        headers={"Authorization": f"Bearer {site.key()}"},
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=_HUNG_SECONDS),
        raise_for_status=True,
    ) as http:
        readers: list[asyncio.Task[_Feed]] = []
        try:
            for start in range(0, len(jobs), _OPENED_AT_ONCE):
                paths = [f"/v1/jobs/{job}/events" for job in jobs[start : start + _OPENED_AT_ONCE]]
                for response in await asyncio.gather(*map(http.get, paths)):
                    readers.append(asyncio.create_task(_read(response)))
            await asyncio.to_thread(site.start_workers)
            feeds = await asyncio.gather(*readers[measured])
            return feeds, sum(not reader.done() for reader in readers)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Broken(f"A stream failed: {error!r}") from error
        finally:
            for reader in readers:
                reader.cancel()
            await asyncio.gather(*readers, return_exceptions=True)


async def _read(response: aiohttp.ClientResponse) -> _Feed:
    feed, last = _Feed(), None
    async with response:
        async for line in response.content:
            if line.startswith(b"data:"):
                arrived, event = time.time(), json.loads(line.removeprefix(b"data:"))
                if event["id"] != len(feed.times) + 1:
                    raise Broken(f"Event {event['id']} followed event {len(feed.times)}.")
                feed.times.append(datetime.fromisoformat(event["created_at"]).timestamp())
                feed.delays.append(arrived - feed.times[-1])
                last = event["type"]
    if last != "reasoning.completed":
        raise Broken(f"A stream ended with {last}.")
    return feed
