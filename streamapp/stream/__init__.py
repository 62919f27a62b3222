"""The Faust job and the tools that talk to Kafka."""
