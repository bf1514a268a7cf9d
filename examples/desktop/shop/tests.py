import unittest

import cart
import prices


class Shop(unittest.TestCase):
    def test_a_cart_adds_up(self):
        self.assertEqual(cart.total(["tea", "tea"]), 2 * prices.cost("tea"))
