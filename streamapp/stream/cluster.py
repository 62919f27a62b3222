"""Where Kafka is, how to log in, and what the job's Kafka topics are called."""

from dataclasses import dataclass
from typing import Annotated, Any


@dataclass(frozen=True)
class Cluster:
    broker: Annotated[str, "Kafka's address, host:port; commas separate several."] = "127.0.0.1:9092"
    app: Annotated[str, "The job's name: its consumer group, and the prefix of its Kafka topics."] = (
        "streamapp"
    )
    visits_topic: Annotated[str | None, "A Kafka topic to use for <app>.visits."] = None
    rewards_topic: Annotated[str | None, "A Kafka topic to use for <app>.rewards."] = None
    controls_topic: Annotated[str | None, "A Kafka topic to use for <app>.controls."] = None
    decisions_topic: Annotated[str | None, "A Kafka topic to use for <app>.decisions."] = None
    changes_topic: Annotated[str | None, "A Kafka topic to use for <app>.changes."] = None
    dead_letters_topic: Annotated[str | None, "A Kafka topic to use for <app>.dead-letters."] = None

    def kafka_topic(self, role: str) -> str:
        """The Kafka topic for `visits`, `dead-letters`, `journal` and so on."""
        return getattr(self, f"{role.replace('-', '_')}_topic", None) or f"{self.app}.{role}"

    def client_options(self) -> dict[str, Any]:
        """Keyword arguments that kafka-python's and aiokafka's clients both take."""
        return {"bootstrap_servers": [address.strip() for address in self.broker.split(",")]}
