"""Tables as people save them: text files and workbooks.

grid, workbook   a file as rows of cells
layout           which rows are scans, and which are titles, headings and footers
columns          which columns are pixels, and in what unit
empty_rows       whether an empty row is a spacer or a lost scan
cells, times     what a cell says
digits, turning  the compiled way through the plain lines of a large file
reading          all of that, as a Coil
"""
