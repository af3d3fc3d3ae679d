"""Opens a job's source, and selects the reader by the file's content rather than by its name."""

import gzip
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import unquote, urlsplit

from django.db.models import QuerySet

from webapp.catalogue.models import Product, Role, Shop
from webapp.core.config import get_host_id
from webapp.imports import photo_sources
from webapp.imports.downloads import download_source
from webapp.imports.errors import (
    MissingColumnsError,
    SourceError,
    UnknownColumnsError,
    WrongHostError,
)
from webapp.imports.formats import magento, merchant, native, photos, shopify, vision, woocommerce
from webapp.imports.http_client import HttpClient
from webapp.imports.models import ImportJob
from webapp.imports.photo_sources import PathResolver, PhotoResolver
from webapp.imports.readers import archives
from webapp.imports.readers.archives import CompressedFileOpener
from webapp.imports.readers.rows import group_rows_by_product
from webapp.imports.readers.sheets import Sheet, open_workbook_sheets, read_text_sheets
from webapp.imports.readers.tables import find_table, guess_table
from webapp.imports.readers.text_files import read_text_file
from webapp.imports.readers.workbook_limits import check_workbook_limits
from webapp.imports.types import ImportOptions, ParsedSource, PhotoSource, RowError
from webapp.imports.uploads import open_local_copies

MAX_FEED_BYTES = 200_000_000

# Formats that are detected by their header row. The native format is the fallback.
TABLE_FORMATS = (
    *(shopify.TABLE_FORMAT, woocommerce.TABLE_FORMAT, magento.TABLE_FORMAT),
    *(merchant.META_TABLE_FORMAT, merchant.TABLE_FORMAT),
)

FEED_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xml", ".rss", ".atom", ".gz")
UNSUPPORTED_FEED_SUFFIXES = (".txt", ".xls", ".ods", ".numbers")
_BYTE_ORDER_MARKS = b"\xef\xbb\xbf\xff\xfe\0"
_ZIP_MAGIC, _EMPTY_ZIP_MAGIC, _GZIP_MAGIC = b"PK\3\4", b"PK\5\6", b"\x1f\x8b"

type _CandidateFeed = Path | CompressedFileOpener


@contextmanager
def open_source(job: ImportJob) -> Iterator[ParsedSource]:
    """Parse the job's URL, path or upload. The source's photos are readable until the context exits."""
    options = ImportOptions.from_json(job.options)
    options = replace(options, shop_url=options.shop_url or job.shop.url)
    get_default_currency = load_default_currencies(job.shop, job.shop.products.all(), options.currency)
    options = replace(options, currency=options.currency or job.shop.currency)
    with open_local_copies(job) as directory, open_source_reader(Role(job.role), options) as reader:
        reader.get_default_currency = get_default_currency
        if job.is_remote:
            source = reader.read_download(*download_source(job, directory, reader.http_client))
        elif job.location:
            source = reader.read_path(_get_local_path(job))
        else:
            source = reader.read_upload(directory)
        if source.format == photos.FORMAT_NAME:
            _preserve_existing_fields(job, source)
        yield source


def load_default_currencies(
    shop: Shop, products: QuerySet[Product], option_currency: str = ""
) -> Callable[[str], str]:
    """Return a lookup from a product id to the currency that the planner gives a price that states none."""
    if option_currency not in ("", shop.currency):
        return lambda external_id: option_currency
    products = products.exclude(currency__in=["", shop.currency])
    currencies = dict(products.values_list("external_id", "currency"))
    return lambda external_id: currencies.get(external_id, shop.currency)


def _get_local_path(job: ImportJob) -> Path:
    location = urlsplit(job.location)
    if location.netloc != get_host_id():
        raise WrongHostError(
            f"The import is waiting for the host {location.netloc}, the only one that can read its files. "
            "If no worker runs there, cancel the import and run the command again."
        )
    return Path(unquote(location.path, errors="surrogateescape"))


def _preserve_existing_fields(job: ImportJob, source: ParsedSource) -> None:
    """Use titles and categories derived from file paths only for new products."""
    existing_ids = set(job.shop.products.values_list("external_id", flat=True))
    for record in source.records:
        if record.external_id in existing_ids:
            record.fields.clear()


@contextmanager
def open_source_reader(role: Role, options: ImportOptions) -> Iterator[SourceReader]:
    with ExitStack() as exit_stack:
        yield SourceReader(role, options, exit_stack=exit_stack)


@dataclass
class SourceReader:
    """Parses files into a `ParsedSource`, whose photos are readable until `exit_stack` closes."""

    role: Role
    options: ImportOptions
    http_client: HttpClient = field(default_factory=HttpClient)
    exit_stack: ExitStack = field(default_factory=ExitStack)
    get_default_currency: Callable[[str], str] | None = None  # overrides `options.currency`

    def _create_source(self, format_name: str) -> ParsedSource:
        get_default_currency = self.get_default_currency or (lambda external_id: self.options.currency)
        return ParsedSource(format_name, get_default_currency=get_default_currency)

    def read_path(self, path: Path) -> ParsedSource:
        if path.is_dir():
            return self._read_directory(path)
        if not path.is_file():
            raise SourceError(f"{photos.decode_file_name(str(path))} is neither a directory nor a file.")
        if photos.is_photo_name(path.name):
            photo = photo_sources.make_file_source(path, photos.decode_file_name(path.name))
            return photos.group_photos_by_path([photo])
        return self._read_file(path, photo_sources.make_filesystem_resolver(path))

    def read_download(self, path: Path, url: str) -> ParsedSource:
        return self._read_file(path, photo_sources.make_url_resolver(self.http_client, url))

    def read_upload(self, directory: Path) -> ParsedSource:
        """Read photos, one feed, or both. Any of them may be inside ZIP files."""
        photo_files: dict[str, PhotoSource] = {}
        other_files: dict[str, _CandidateFeed] = {}
        for path in sorted(directory.glob("[!.]*")):
            if photos.is_photo_name(path.name):
                # The file is a temporary copy, so its path is not usable as an origin.
                read_file = photo_sources.make_file_source(path, path.name).read
                photo_files[path.name] = PhotoSource(path.name, read_file)
            elif archive := self._open_archive(path):
                self._collect_members(archive, photo_files, other_files)
            else:
                other_files[path.name] = path
        return self._read_file_set(photo_files, other_files)

    def _read_directory(self, path: Path) -> ParsedSource:
        """Read the photos. Only an extracted export counts as a feed, since unrelated tables are common."""
        if (export_path := path / native.EXPORT_FILE_NAME).is_file():
            with suppress(UnknownColumnsError):
                return self.read_path(export_path)
        source = photos.read_photo_directory(path)
        for name in sorted(child.name for child in path.glob("*")):
            if name.lower().endswith(FEED_SUFFIXES) and not photos.is_system_file(name):
                message = "The file was skipped. If it is the feed, import it instead of its directory."
                source.errors.append(RowError(None, photos.decode_file_name(name), message))
        return source

    def _open_archive(self, path: Path) -> zipfile.ZipFile | None:
        """Return None if the file is not a ZIP, or if it is an XLSX workbook."""
        if not _read_first_bytes(path).startswith((_ZIP_MAGIC, _EMPTY_ZIP_MAGIC)):
            return None
        archive = self.exit_stack.enter_context(archives.open_zip(path))
        if "mimetype" in archive.namelist() or "Index/Document.iwa" in archive.namelist():
            raise SourceError("This spreadsheet format is not supported. Save it as .xlsx or as CSV UTF-8.")
        return None if "[Content_Types].xml" in archive.namelist() else archive

    def _collect_members(
        self,
        archive: zipfile.ZipFile,
        photo_files: dict[str, PhotoSource],
        other_files: dict[str, _CandidateFeed],
    ) -> None:
        for name, member in archives.list_members(archive).items():
            if photos.is_photo_name(name):
                if name in photo_files:
                    raise SourceError(f'Two of the files contain "{name}". Import them one at a time.')
                photo_files[name] = archives.make_member_source(archive, member, name)
            else:
                other_files[name] = partial(archive.open, member)

    def _read_file_set(
        self, photo_files: Mapping[str, PhotoSource], other_files: Mapping[str, _CandidateFeed]
    ) -> ParsedSource:
        """Read the contents of an upload or a ZIP. A single non-photo file is a feed whatever its suffix."""
        is_single_file = len(photo_files) + len(other_files) == 1
        feeds = {
            name: file
            for name, file in other_files.items()
            if is_single_file or name.lower().endswith(FEED_SUFFIXES)
        }
        if len(feeds) > 1:
            first, second, *_ = feeds
            raise SourceError(f'Both "{first}" and "{second}" could be the feed. Import one at a time.')
        errors = [
            RowError(None, name, "The file was skipped. If it is the feed, save it as .csv or .xlsx.")
            for name in other_files
            if name.lower().endswith(UNSUPPORTED_FEED_SUFFIXES)
        ]
        for name, feed in feeds.items():
            try:
                path = feed if isinstance(feed, Path) else self._decompress_file(feed)
                return self._read_feed(path, photo_sources.make_upload_resolver(photo_files, name))
            except UnknownColumnsError as error:
                has_photo_column = any(photos.is_photo_name(column.sample) for column in error.source.columns)
                if not photo_files or has_photo_column:
                    raise
                errors.append(RowError(None, name, "The file was skipped because it references no photos."))
        if not photo_files:
            raise SourceError("The source contains no photos and no feed.")
        source = photos.group_photos_by_path(photo_files.values())
        source.errors += errors
        return source

    def _decompress_file(self, open_file: CompressedFileOpener) -> Path:
        temporary_file = self.exit_stack.enter_context(NamedTemporaryFile())  # noqa: SIM115
        archives.decompress_to_file(open_file, temporary_file, MAX_FEED_BYTES)
        return Path(temporary_file.name)

    def _read_file(self, path: Path, resolve_path: PathResolver) -> ParsedSource:
        if archive := self._open_archive(path):
            photo_files: dict[str, PhotoSource] = {}
            other_files: dict[str, _CandidateFeed] = {}
            self._collect_members(archive, photo_files, other_files)
            return self._read_file_set(photo_files, other_files)
        return self._read_feed(path, resolve_path)

    def _read_feed(self, path: Path, resolve_path: PathResolver) -> ParsedSource:
        if _read_first_bytes(path).startswith(_GZIP_MAGIC):
            path = self._decompress_file(partial(gzip.GzipFile, path))
        if path.stat().st_size > MAX_FEED_BYTES:
            raise SourceError(f"The feed exceeds the limit of {MAX_FEED_BYTES // 10**6} MB. Split the feed.")
        first_bytes = _read_first_bytes(path)
        resolver = PhotoResolver(self.http_client, resolve_path)
        text_file = None
        if first_bytes.lstrip(_BYTE_ORDER_MARKS + b" \t\r\n").startswith(b"<"):
            text_file = read_text_file(path, self.options.encoding, is_xml=True)
            source = replace(self._create_source(merchant.FORMAT_NAME), headers=list(merchant.FIELDS))
            group_rows_by_product(source, merchant.parse_xml_rows(text_file), resolver, has_variants=True)
        elif first_bytes.startswith(_ZIP_MAGIC) and not self._open_archive(path):
            check_workbook_limits(path)
            with open_workbook_sheets(path) as sheets:
                source = self._read_table(sheets, resolver)
        else:
            text_file = read_text_file(path, self.options.encoding)
            source = self._read_table(read_text_sheets(text_file), resolver)
        if text_file:
            source.encoding, source.encoding_sample = text_file.encoding, text_file.sample
        if any(record.has_price and not record.fields.get("currency") for record in source.records):
            source.missing_options.add("currency")
        return source

    def _read_table(self, sheets: Sequence[Sheet], resolver: PhotoResolver) -> ParsedSource:
        fallback = native.TABLE_FORMAT if self.role == Role.CATALOGUE else native.AUXILIARY_TABLE_FORMAT
        table = find_table(sheets, [*TABLE_FORMATS, fallback], self.options)
        if table is None and (first_row := vision.find_first_row(sheets)):
            source = self._create_source(vision.FORMAT_NAME)
            rows = vision.parse_rows(*first_row)
            group_rows_by_product(source, rows, vision.wrap_resolver(resolver), has_variants=False)
            return source
        if (table := table or guess_table(sheets, fallback, self.options)) is None:
            raise SourceError("The file is empty: it has no header and no rows.")

        table_format = table.format
        source = replace(
            self._create_source(table_format.name),
            columns=table.get_columns(),
            fields=tuple(table_format.fields),
        )
        for name in self.options.columns.values():
            if name and not table_format.get_field_name(name):
                raise UnknownColumnsError(
                    f'There is no field "{name}". Choose from: {", ".join(table_format.fields)}.', source
                )
        missing_fields = sorted(table_format.required_fields - set(table.fields))
        # The native format also accepts a SKU or a barcode in place of the id.
        if missing_fields and not (table_format is fallback and fallback.is_match(set(table.fields), [])):
            names = " and ".join(f'"{name}"' for name in missing_fields)
            raise MissingColumnsError(
                f"The feed has no header with {names}. Map its columns to fields.", source
            )
        source.headers = table.headers
        rows = table.parse_rows(self.options)
        wrap_resolver = table_format.wrap_resolver
        resolve_photo = wrap_resolver(resolver, self.options) if wrap_resolver else resolver
        group_rows_by_product(source, rows, resolve_photo, table.has_variants)
        # A file without photos only updates products, which already have their URLs.
        requires_shop_url = table_format.requires_shop_url and any(record.photos for record in source.records)
        for sheet in sheets:
            if sheet.title != table.sheet.title and find_table([sheet], [table_format], self.options):
                message = f'The worksheet "{sheet.title}" was skipped. Save it as a separate file.'
                source.errors.append(RowError(None, "", message))
        return replace(
            source,
            missing_options={"shop_url"} if requires_shop_url else set(),
            warnings=table.warnings,
            is_truncated=table.is_truncated,
        )


def _read_first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(1000)
    except OSError as error:
        raise SourceError(f"The file cannot be read: {error.strerror}.") from error
