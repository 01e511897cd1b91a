from tests.scipy.catalogue import PAGE, page

PAGE.write_text(page())
