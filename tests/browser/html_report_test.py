"""The HTML report, with real clicks and keys."""

import re
import unittest

from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from page_test_case import PageTestCase


class HtmlReport(PageTestCase):
    def rows(self, table):
        """Each row as its function's name and then its shares."""
        return self.each(f".{table} tbody tr", """[at.querySelector('.function').title,
            ...Array.from(at.querySelectorAll('b'), (b) => b.textContent)].join(' ')""")

    def click_function(self, table, name):
        self.find(f'.{table} td[title="{name}"]').click()

    def tab_to(self, selector):
        for _ in range(30):
            self.press(Keys.TAB)
            if self.each(f":is({selector}):focus"):
                return
        self.fail(f"Tab never reaches {selector}")

    def emulate(self, command, **parameters):
        self.browser.execute_cdp_cmd(f"Emulation.{command}", parameters)

    def test_header_has_quality_and_notes(self):
        self.open("service.html")
        self.assertEqual(self.browser.title, "Context switches")
        for words in ["traced for 1.00 s", "2023-11-14 22:13:20 UTC", "100.0% reached the root",
                      "Install its debug symbols"]:
            self.assertIn(words, self.find("body > header").text)

    def test_inverted_graph_merges_a_function_across_its_callers(self):
        self.open("service.html")
        self.find("#inverted").click()
        self.assert_width("checksum", 0.4)
        self.assertLess(self.box("checksum").rect["y"], self.box("compact").rect["y"])
        self.click_box("schedule")
        self.assert_width("vfs_read", 0.6)

    def test_table_sorts_and_counts_recursion_once(self):
        self.open("service.html")
        self.assertEqual(self.rows("function-list")[:3],
                         ["schedule 50.0% 50.0%", "checksum 40.0% 40.0%", "parse 10.0% 30.0%"])
        self.assertEqual(self.each(".function-list td.module")[:2], ["[kernel]", "app"])
        self.find("#sort-total").click()
        self.assertEqual(self.rows("function-list")[0], "main 0.0% 100.0%")
        self.find("#sort-name").click()
        self.assertEqual(self.rows("function-list")[0], "checksum 40.0% 40.0%")
        self.find("#sort-name").click()
        self.assertEqual(self.rows("function-list")[0], "write 0.0% 20.0%")

    def test_callers_and_callees_cross_into_the_kernel(self):
        self.open("service.html")
        self.assertEqual(self.rows("callers"), ["vfs_read 60.0%", "vfs_write 40.0%"])
        self.click_function("callers", "vfs_read")
        self.assertEqual((self.rows("callers"), self.rows("callees")),
                         (["read 100.0%"], ["schedule 100.0%"]))
        self.find("#mark").click()
        self.assertEqual(self.box_names(".match"), ["vfs_read"])

    def test_waker_takes_no_time_from_the_sleeper(self):
        self.open("accounts.html")
        self.assertIn("futex_wait 25.0% 25.0%", self.rows("function-list"))
        self.assertNotIn("drain", self.text(".function-list"))

    def test_search_filters_the_table_and_follows_the_selection(self):
        self.open("service.html")
        self.press("/", "^vfs_")
        self.assertEqual(self.text(".matched"), "Matched: 50.0% (500 events)")
        self.assertEqual(len(self.rows("function-list")), 2)
        Select(self.find("#process")).select_by_visible_text("shop (100) · 80.0%")
        self.assertEqual(self.text(".matched"), "Matched: 62.5% (500 events)")

    def test_pickers_choose_process_thread_and_value(self):
        self.open("service.html")
        Select(self.find("#process")).select_by_visible_text("shop (100) · 80.0%")
        self.assertEqual(self.each("#thread option"),
                         ["All threads (2)", "worker (101) · 75.0%", "logger (102) · 25.0%"])
        Select(self.find("#thread")).select_by_index(2)
        self.assert_width("flush", 1)
        Select(self.find("#value")).select_by_visible_text("involuntary")
        self.assertEqual(self.text(".showing"), "50 events of 550 events (9.1%)")
        self.find("#clear").click()
        self.assert_width("compact", 200 / 550)

    def test_dragging_on_the_timeline_selects_a_range(self):
        self.open("service.html")
        plot = self.find(".plot")
        width_px = plot.rect["width"]
        (self.actions().move_to_element_with_offset(plot, 0.45 * width_px, 0).click_and_hold()
         .move_by_offset(-0.1 * width_px, 0).release().perform())
        self.assertEqual(self.each(".range input", "at.value"), ["0.8", "1"])
        self.assertEqual(self.text(".showing"), "360 events of 1,000 events (36.0%)")
        self.assert_width("compact", 200 / 360)

    def test_without_a_timeline_it_says_how_to_get_one(self):
        self.open("accounts.html")
        self.assertIn("Record with --timeline", self.find(".timeline").text)

    def test_keyboard_alone_works_every_part(self):
        self.open("service.html")
        self.tab_to("#process")
        self.press(Keys.DOWN)
        self.tab_to("#from")
        self.press(Keys.UP * 5)
        self.assertEqual(self.text(".showing"), "400 events of 1,000 events (40.0%)")
        self.tab_to("#inverted")
        self.press(Keys.ENTER)
        self.tab_to(".scroller")
        self.press(Keys.DOWN, Keys.DOWN, Keys.ENTER)
        self.assert_width("schedule", 1)
        self.tab_to(".function-list tr")
        self.press(Keys.DOWN, Keys.ENTER)
        self.assertEqual((self.text("h3"), self.rows("callers")), ("checksum", ["parse 100.0%"]))

    def test_theme_follows_the_system_and_the_button(self):
        def red_of_background():
            colour = self.find("body").value_of_css_property("background-color")
            return int(re.search(r"\d+", colour)[0])

        self.emulate("setEmulatedMedia",
                     features=[{"name": "prefers-color-scheme", "value": "dark"}])
        self.addCleanup(self.emulate, "setEmulatedMedia", features=[])
        self.open("service.html")
        self.assertLess(red_of_background(), 50)
        self.find("#theme").click()
        self.assertGreater(red_of_background(), 200)

    def test_without_scripts_it_shows_the_still_picture(self):
        self.emulate("setScriptExecutionDisabled", value=True)
        self.addCleanup(self.emulate, "setScriptExecutionDisabled", value=False)
        self.open("service.html")
        self.assertGreater(self.find(".picture .box .kernel").rect["width"], 100)

    def test_hostile_names_stay_text(self):
        self.open("hostile.html")
        self.assertIn("<!--<script> 10.0% 10.0%", self.rows("function-list"))
        self.assertIn("</script><img", self.text("#process"))
        self.assertTrue(self.browser.title.startswith("</title></script><img"))
        self.assertEqual(self.each("img"), [])

    def test_table_of_200000_functions_comes_in_batches(self):
        self.open("huge.html")
        self.assertEqual(self.rows("function-list")[0], "bottom 50.0% 50.0%")
        self.find(".function-list .more").click()
        self.assertEqual(len(self.rows("function-list")), 200)

    def test_empty_profile_says_so(self):
        self.open("empty.html")
        self.assertEqual(self.text(".graph"), "There are no stacks to draw.")


if __name__ == "__main__":
    unittest.main()
