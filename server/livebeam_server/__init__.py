"""The livebeam server. Run it with `livebeam serve`; nothing here is a public API."""
