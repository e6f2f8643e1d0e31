# Playwright drives the machine's own Chromium, and downloads no browser.
command -v chromium || { apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium fonts-inter; }
uv pip install --quiet --python python --target "$1" playwright
