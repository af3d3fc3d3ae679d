"""Builds the table of a job's failed rows, which can be corrected and imported."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from webapp.imports.models import FailedRow, ImportJob
from webapp.imports.types import REPORT_HEADERS


def get_failed_row_table(job: ImportJob) -> tuple[list[str], Iterator[list[str]]]:
    """Return the headers and rows: the source's own cells, followed by the line number and the error.

    A failed product is represented by all its rows, because none of them was imported without the others.
    """
    # The report columns of a table that was itself a report are replaced.
    indices = [index for index, header in enumerate(job.headers) if header not in REPORT_HEADERS]
    headers = [job.headers[index] for index in indices] or ["id", "image"]
    return [*headers, *REPORT_HEADERS], _iter_rows(job, indices)


def _iter_rows(job: ImportJob, indices: Sequence[int]) -> Iterator[list[str]]:
    failures_by_id = defaultdict(list)
    for failure in job.failed_rows.iterator():
        failures_by_id[failure.external_id].append(failure)
    batches = job.row_batches.order_by("pk").values_list("source_rows", flat=True)
    for source_rows in batches.iterator(chunk_size=4) if indices else ():
        for external_id, rows in sorted(source_rows.items(), key=lambda item: item[1][0][0] or 0):
            failures = failures_by_id.pop(external_id, [])
            lines = {line for line, _ in rows}
            for line, cells in rows if failures else ():
                messages = [_describe_failure(failure) for failure in failures if failure.line == line]
                yield [
                    *(cells[index] if index < len(cells) else "" for index in indices),
                    str(line or ""),
                    " ".join(messages),
                    # A row with more cells than the header keeps them, and fails again until it is corrected.
                    *cells[len(job.headers) :],
                ]
            if unplaced := [failure for failure in failures if failure.line not in lines]:
                failures_by_id[external_id] = unplaced
    for failures in failures_by_id.values():
        for failure in failures:
            line = str(failure.line or "")
            if indices:
                yield [*[""] * len(indices), line, _describe_failure(failure, failure.external_id)]
            else:
                yield [failure.external_id, failure.photo_name, line, failure.error_message]


def _describe_failure(failure: FailedRow, subject: str = "") -> str:
    return ": ".join(filter(None, [failure.photo_name or subject, failure.error_message]))
