"""Debian's Chromium, driven by Selenium."""

import shutil

from selenium import webdriver


def start_chromium(download_directory, width=1360, height=800):
    browser_path, driver_path = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser_path and driver_path, "install the Debian packages chromium and chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location = browser_path
    # The sandbox does not start for root, as in a container.
    for argument in ["headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "no-proxy-server"]:
        options.add_argument(f"--{argument}")
    # No name resolves, which shows that the page works offline.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_experimental_option("prefs", {"download.default_directory": str(download_directory)})
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    driver = webdriver.Chrome(options, webdriver.ChromeService(driver_path))
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    return driver
