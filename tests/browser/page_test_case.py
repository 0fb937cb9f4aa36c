"""Opens the pages of sample_page.cpp in headless Chromium, and works them as a user does."""

import os
import pathlib
import shutil
import subprocess
import tempfile
import unittest

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

CHROMIUM_FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--window-size=1280,1000",
]


def program(name):
    path = shutil.which(name)
    if not path:
        raise FileNotFoundError(f"{name} is not on PATH; scripts/test installs it")
    return path


def start_chromium(folder):
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in [*CHROMIUM_FLAGS, f"--user-data-dir={folder}/chromium"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium will not start as root with it.
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    return webdriver.Chrome(service=Service(program("chromedriver")), options=options)


class PageTestCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.browser = cls.enterClassContext(start_chromium(cls.folder))

    def tearDown(self):
        self.assertEqual(self.browser.get_log("browser"), [], "the page logged an error")

    def write(self, name):
        path = self.folder / name
        if not path.exists():
            path.write_bytes(subprocess.check_output([os.environ["SAMPLE_PAGE"], name]))
        return path

    def open(self, name):
        self.browser.get(self.write(name).as_uri())

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def each(self, selector, expression="at.textContent"):
        """The expression's value for each element `at` that matches, in one round trip."""
        return self.browser.execute_script(
            f"return Array.from(document.querySelectorAll(arguments[0]), (at) => {expression})",
            selector)

    def text(self, selector):
        return " ".join(self.each(selector))

    def actions(self):
        return webdriver.ActionChains(self.browser, duration=0)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def box(self, name):
        return self.find(f'.box[aria-label="{name}"]')

    def box_names(self, selector=".box"):
        return self.each(selector, "at.getAttribute('aria-label')")

    def click_box(self, name):
        self.actions().click(self.box(name)).perform()

    def tooltip(self, name=None):
        """The words of the tooltip, after pointing at a box if one is named."""
        if name:
            self.actions().move_to_element(self.box(name)).perform()
        return self.text(".tooltip:not([hidden]) :is(b, dt, dd)")

    def assert_width(self, name, share):
        width_px = self.box(name).rect["width"]
        self.assertAlmostEqual(width_px / self.find(".graph").rect["width"], share, delta=0.005)
