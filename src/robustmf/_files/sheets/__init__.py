"""Tables as people save them.

`text`, `workbook` and `arrays` open a file. `numbers` reads its cells, `header` and `strays` find
the data among titles and totals, and `block` joins those steps. `roles` tells measurements from
labels and categories, and `measures` makes a matrix of them.
"""
