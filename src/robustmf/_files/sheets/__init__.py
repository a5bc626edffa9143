"""Tables as people save them.

`text`, `workbook` and `arrays` open a file. `numbers` reads its cells, `header` and `strays` find
the data among titles and totals, and `block` joins those steps. `table` then picks out the
measurements, with `roles` and `measures`, and `results` writes what was found.
"""
