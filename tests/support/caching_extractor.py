"""A proxy for `Extractor` that makes repeated analysis of the same test photos fast."""


class CachingExtractor:
    """Counts calls to the photo methods of `extractor`, and caches their results by photo and arguments."""

    def __init__(self, extractor):
        self.call_count = 0
        self.embed_text = extractor.embed_text
        self._extractor = extractor
        self._results = {}

    def __getattr__(self, method_name):
        def call_cached(photo, *arguments, **options):
            self.call_count += 1
            key = method_name, hash(photo.tobytes()), arguments, *options.items()
            if key not in self._results:
                self._results[key] = getattr(self._extractor, method_name)(photo, *arguments, **options)
            return self._results[key]

        return call_cached
