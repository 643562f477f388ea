"""Predicting for concurrent requests in shared batches."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import fields

from verbalize.encoding.templates import Article
from verbalize.inference.predictor import Predictions, Predictor

_MAX_BATCH_ROWS = 1024
_WAIT_RATIO, _MAX_WAIT_SECONDS = 0.1, 0.025


class RequestBatcher:
    """Runs one batch at a time. Requests that arrive meanwhile form the next batch, so a lone one never waits."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._queue: asyncio.Queue[tuple[Sequence[Article], asyncio.Future[Predictions]]] = asyncio.Queue()

    async def predict_batch(self, articles: Sequence[Article]) -> Predictions:
        future: asyncio.Future[Predictions] = asyncio.get_running_loop().create_future()
        self._queue.put_nowait((articles, future))
        return await future

    async def process_queue(self) -> None:
        """Run until cancelled."""
        while True:
            requests = [await self._queue.get()]
            row_count = len(requests[0][0])
            while row_count < _MAX_BATCH_ROWS and not self._queue.empty():
                requests.append(self._queue.get_nowait())
                row_count += len(requests[-1][0])
            start_time = time.monotonic()
            await self._process_requests(requests)
            if len(requests) > 1 or not self._queue.empty():
                # The clients just answered can then join the next batch. Otherwise they would take turns in two halves.
                await asyncio.sleep(min(_MAX_WAIT_SECONDS, _WAIT_RATIO * (time.monotonic() - start_time)))

    async def _process_requests(self, requests: list[tuple[Sequence[Article], asyncio.Future[Predictions]]]) -> None:
        articles = [article for request_articles, _ in requests for article in request_articles]
        try:
            predictions = await asyncio.to_thread(self._predictor.predict_batch, articles)
        except Exception as error:
            if len(requests) > 1:  # One by one, so that only the request that caused the error fails.
                for request in requests:
                    await self._process_requests([request])
            elif not (future := requests[0][1]).done():
                future.set_exception(error)
            return
        start = 0
        for request_articles, future in requests:
            rows = slice(start, start := start + len(request_articles))
            if not future.done():  # It is cancelled if the server is stopping.
                arrays = {field.name: getattr(predictions, field.name)[rows] for field in fields(Predictions)}
                future.set_result(Predictions(**arrays))
