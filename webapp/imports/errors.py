"""Import exceptions. Their messages are shown to the administrator."""

from enum import Enum
from typing import Any

from webapp.imports.types import ParsedSource


class SourceError(ValueError):
    """The source as a whole cannot be imported."""


class UnknownColumnsError(SourceError):
    """A table needs a column mapping. `source` holds its format and columns."""

    def __init__(self, message: str, source: ParsedSource) -> None:
        super().__init__(message)
        self.source = source


class MissingColumnsError(UnknownColumnsError):
    """No column maps to a required field."""


class MergeError(ValueError):
    """A record or an edit is ambiguous, or would leave its product invalid."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


def describe_conflict(field_name: str, first_value: Any, second_value: Any) -> str:
    first, second = (
        {True: "yes", False: "no"}[value]
        if isinstance(value, bool)
        else str("" if value is None else value)[:80]
        for value in (first_value, second_value)
    )
    return f'Rows of this product give different values for {field_name} ("{first}" and "{second}").'


class WrongHostError(Exception):
    """The job's path is on another host. The same path may refer to other files on this one."""


class FailureReason(Enum):
    """Why a photo or a feed could not be retrieved. Each value is a message template."""

    INVALID_URL = "The URL is not a valid http or https URL."
    DNS_FAILURE = "The host name {host} could not be resolved."
    PRIVATE_NETWORK = "{host} resolves to a private network, from which downloads are not allowed."
    CONNECTION_FAILED = "The connection to {host} failed."
    UNTRUSTED_CERTIFICATE = "The host's TLS certificate is not trusted: {detail}"
    TIMEOUT = "The request timed out."
    TOTAL_TIMEOUT = "The total timeout for photo downloads expired before this request."
    CIRCUIT_OPEN = "The request was skipped because {host} has failed repeatedly."
    HOST_BUSY = "The host is overloaded or is rate limiting requests (HTTP {status})."
    HTTP_ERROR = "The URL returned HTTP {status}."
    TOO_MANY_REDIRECTS = "The URL redirects more than {max_redirects} times."
    INVALID_RESPONSE = "The response is truncated or is not valid HTTP."
    DOWNLOAD_TOO_LARGE = "The download exceeds the limit of {megabytes:,} MB."
    HTML_RESPONSE = "The URL returned an HTML page instead of an image."
    FILE_NOT_FOUND = "The file does not exist."
    NOT_A_FILE = "The path is not a regular file."
    FILE_UNREADABLE = "The file cannot be read: {detail}."
    FILE_TOO_LARGE = "The file exceeds the limit of {megabytes} MB."
    MISSING_FROM_UPLOAD = "The file was not uploaded with the feed. Upload them together, or in a ZIP."
    AMBIGUOUS_FILE_NAME = "The feed uses this file name in several directories. Upload them in a ZIP."
    CORRUPT_ZIP_MEMBER = "The ZIP member is corrupt."
    UNKNOWN_STORED_PHOTO = "This shop has no stored photo with that digest. Specify a path or a URL."
    BUCKET_UNAVAILABLE = (
        "{error} If the bucket is private, copy it to the directory {bucket} next to the CSV."
    )
    INVALID_IMAGE = "{detail}"
    POLYGON_OUTSIDE_IMAGE = "The bounding polygon lies outside the photo."


# An unavailable photo is stored under a digest of its name and one of these strings, which are never
# displayed. Editing one changes stored digests, so that an unchanged feed would count as changed.
_DIGEST_TEMPLATES = {
    FailureReason.INVALID_URL: "It is not an http or https address.",
    FailureReason.DNS_FAILURE: "There is no host called {host}.",
    FailureReason.PRIVATE_NETWORK: "{host} is on a private network, which is never fetched from.",
    FailureReason.CONNECTION_FAILED: "{host} does not answer.",
    FailureReason.UNTRUSTED_CERTIFICATE: "The host's certificate is not trusted: {detail}",
    FailureReason.TIMEOUT: "The host is too slow to answer.",
    FailureReason.TOTAL_TIMEOUT: "The time for fetching photos ran out before this one.",
    FailureReason.CIRCUIT_OPEN: "{host} has stopped answering, so it was not asked.",
    FailureReason.HOST_BUSY: "The host stays too busy to answer (HTTP {status}).",
    FailureReason.HTTP_ERROR: "The address answers HTTP {status}.",
    FailureReason.TOO_MANY_REDIRECTS: "The address redirects more than {max_redirects} times.",
    FailureReason.INVALID_RESPONSE: "The download was cut short, or the host does not speak HTTP.",
    FailureReason.DOWNLOAD_TOO_LARGE: "The download is over the limit of {megabytes:,} MB.",
    FailureReason.HTML_RESPONSE: "The address gives a web page, not a photo.",
    FailureReason.FILE_NOT_FOUND: "There is no such file.",
    FailureReason.NOT_A_FILE: "It is not a file.",
    FailureReason.FILE_UNREADABLE: "The file cannot be read: {detail}.",
    FailureReason.FILE_TOO_LARGE: "The file is over the limit of {megabytes} MB.",
    FailureReason.MISSING_FROM_UPLOAD: "No such file came with the feed. Send the two together, or in a ZIP.",
    FailureReason.AMBIGUOUS_FILE_NAME: (
        "The feed has this name in several folders. Send the folders in a ZIP."
    ),
    FailureReason.CORRUPT_ZIP_MEMBER: "Its copy in the ZIP is damaged.",
    FailureReason.UNKNOWN_STORED_PHOTO: "This shop has no such stored photo. Give a path or an address.",
    FailureReason.BUCKET_UNAVAILABLE: (
        "{error.digest_text} If the bucket is private, copy it beside the CSV as the folder {bucket}."
    ),
    FailureReason.INVALID_IMAGE: "{detail}",
    FailureReason.POLYGON_OUTSIDE_IMAGE: "The bounding polygon lies outside the photo.",
}


class _RetrievalError(Exception):
    def __init__(self, reason: FailureReason, **params: Any) -> None:
        super().__init__(reason.value.format(**params))
        self.reason = reason
        self.params = params


class FetchError(_RetrievalError):
    """An HTTP download failed."""


class PhotoUnavailableError(_RetrievalError):
    """The content of one photo cannot be retrieved."""

    @property
    def digest_text(self) -> str:
        """A stable identifier of this failure, independent of the message's wording."""
        return _DIGEST_TEMPLATES[self.reason].format(**self.params)
