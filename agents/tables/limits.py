"""How much a query may take and give."""

QUERY_SECONDS = 15  # of processor time, on Linux
MAX_COLUMNS = 500
MAX_ROWS = 100_000  # these two are for the download
MAX_CHARS = 10_000_000
# What the model and the page get of it. A result is sent again in each later request.
SHOWN_ROWS = 100
SHOWN_CHARS = 12_000
SHOWN_CELL_CHARS = 2_000
MAX_POINTS = 1_000  # rows of a line or scatter chart
MAX_BARS = 60
MAX_SERIES = 6  # as many as there are colours that can be told apart
