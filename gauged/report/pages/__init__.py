"""The parts of the HTML report and of the dashboard: addresses, links, tables and figures."""
