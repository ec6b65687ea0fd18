"""What Streamlit runs for each visit and each click."""

import sys

from plansweep.dashboards.live.page import show

show(sys.argv[1])
