"""The `measurements` and `labs` sections: which topics to read, and in what format."""

from softsensor.config.values import Section


class Feed(Section, frozen=True):
    topic: str
    format: str = "json"


class LabFeed(Feed, frozen=True):
    pass
