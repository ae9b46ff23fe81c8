"""The load generator behind `livebeam load`.

`workload` says what to send, `generator` sends it and fills a `recording`, `statistics` sums that
up, `thresholds` judges the summary, and `report` and `plot` show it. For live sessions, `speakers`
plays a talk, and `delays` times its words.
"""
