"""The descents: direction, step and stopping. They see the data only through questions put to a source."""
