//! A fully associative TLB.

const HINTS: usize = 1 << 10;
const NO_PAGE: u64 = u64::MAX;

pub struct Tlb {
    /// The page in each entry.
    pages: Vec<u64>,
    /// When each entry was last used. There are always 256, so that any hint is a valid index.
    used: Box<[u64; 256]>,
    /// By the low bits of a page: that page and its entry, if it is in the TLB. Saves the search.
    hints: Box<[(u64, u8); HINTS]>,
    clock: u64,
}

impl Tlb {
    /// `entries` is at most 256.
    pub fn new(entries: usize) -> Self {
        Self {
            pages: vec![NO_PAGE; entries],
            used: Box::new([0; 256]),
            hints: Box::new([(NO_PAGE, 0); HINTS]),
            clock: 0,
        }
    }

    /// Uses a page if a quick look finds it. `false` does not mean that it is missing.
    #[inline(always)]
    pub fn hit_quickly(&mut self, page: u64) -> bool {
        let (hinted, entry) = self.hints[page as usize % HINTS];
        if hinted == page {
            self.clock += 1;
            self.used[usize::from(entry)] = self.clock;
        }
        hinted == page
    }

    /// Uses a page if it is there.
    #[inline]
    pub fn hit(&mut self, page: u64) -> bool {
        self.hit_quickly(page)
            || self.pages.iter().position(|&held| held == page).map(|at| self.put(at, page)).is_some()
    }

    /// Puts a page in place of the least recently used one.
    pub fn replace_oldest(&mut self, page: u64) {
        let oldest = (0..self.pages.len()).min_by_key(|&entry| self.used[entry]).unwrap_or_default();
        self.put(oldest, page);
    }

    /// Puts a page in the entry that `random` picks.
    pub fn replace_any(&mut self, page: u64, random: u32) {
        self.put(random as usize % self.pages.len(), page);
    }

    fn put(&mut self, entry: usize, page: u64) {
        let old = std::mem::replace(&mut self.pages[entry], page);
        let hint = &mut self.hints[old as usize % HINTS];
        if hint.0 == old {
            hint.0 = NO_PAGE;
        }
        self.hints[page as usize % HINTS] = (page, entry as u8);
        self.hit_quickly(page);
    }
}
