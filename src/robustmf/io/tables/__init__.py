"""Tables as people save them.

`text`, `workbook` and `arrays` open a file. `numbers` reads its cells, `layout` finds the data
among titles and totals, and `block` joins those steps. `table` then picks out the measurements
and `binary` builds a 0/1 matrix.
"""
