"""Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness."""

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#f0e442")
