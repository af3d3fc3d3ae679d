"""Helpers that build, parse and import feeds."""

import csv
import io
import zipfile
from pathlib import Path

import openpyxl

from tests.support.factories import process_pending_photos
from tests.support.sample_feeds import NATIVE_CSV
from webapp.catalogue.models import Role
from webapp.imports import jobs
from webapp.imports.progress import update_photo_counts
from webapp.imports.readers.sources import open_source_reader
from webapp.imports.runner import run_job
from webapp.imports.types import ImportOptions


def read_source(path, role=Role.CATALOGUE, **options):
    with open_source_reader(role, ImportOptions(**options)) as reader:
        return reader.read_path(path)


def get_values(record, *names):
    """Return one value, or a tuple of values, for each variant of a parsed record."""
    rows = [tuple(map(variant.values.get, names)) for variant in record.variants]
    return rows if len(names) > 1 else [row[0] for row in rows]


def make_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _build_workbook_parts():
    """Return the XML members of NATIVE_CSV saved as an XLSX workbook."""
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in csv.reader(io.StringIO(NATIVE_CSV)):
        workbook.active.append([float(cell) if cell[:1].isdigit() else cell for cell in row])
    workbook.active["F2"].number_format = "000"
    workbook.save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist() if "theme" not in name}


WORKSHEET_PATH = "xl/worksheets/sheet1.xml"
WORKBOOK_PARTS = _build_workbook_parts()


def start_import(shop, location, interval=None, role=Role.CATALOGUE, **options):
    """Create and confirm a job for `location`, a `Path` or a URL, without running it."""
    create_draft = jobs.create_path_draft if isinstance(location, Path) else jobs.create_url_draft
    job = create_draft(shop, role, location)
    jobs.start_job(job, ImportOptions(**options), interval)
    return job


def finish_import(job):
    """Run the job and analyse its photos synchronously, as the workers would."""
    run_job(job.pk)
    process_pending_photos()
    update_photo_counts(job)
    return job


def run_import(shop, location, **options):
    return finish_import(start_import(shop, location, **options))


def get_failure_messages(job):
    return [str(row) for row in job.failed_rows.all()]
