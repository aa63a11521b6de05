// C++: a ledger of accounts, with standard containers, strings, the heap and virtual calls.

#include "bench.h"

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace {

constexpr int ACCOUNTS = 500, ENTRIES = 3200;

using Balances = std::unordered_map<std::string, int>;

class Entry {
public:
    virtual ~Entry() = default;
    // Returns how much money entered the ledger.
    virtual int apply(Balances &balances) const = 0;
};

class Deposit : public Entry {
public:
    Deposit(std::string account, int amount) : account(std::move(account)), amount(amount) {}

    int apply(Balances &balances) const override {
        balances[account] += amount;
        return amount;
    }

private:
    std::string account;
    int amount;
};

class Transfer : public Entry {
public:
    Transfer(std::string from, std::string to) : from(std::move(from)), to(std::move(to)) {}

    int apply(Balances &balances) const override {
        int half = balances[from] / 2;
        balances[from] -= half;
        balances[to] += half;
        return 0;
    }

private:
    std::string from, to;
};

class Closure : public Entry {
public:
    explicit Closure(std::string account) : account(std::move(account)) {}

    int apply(Balances &balances) const override {
        auto closed = balances.extract(account);
        return closed ? -closed.mapped() : 0;
    }

private:
    std::string account;
};

std::string random_account() { return "account " + std::to_string(next_random() % ACCOUNTS); }

std::unique_ptr<Entry> random_entry() {
    // Drawn before the calls below, whose arguments each target may evaluate in another order.
    std::string account = random_account();
    uint32_t kind = next_random() % 8;
    if (kind == 0)
        return std::make_unique<Closure>(std::move(account));
    if (kind < 4)
        return std::make_unique<Transfer>(std::move(account), random_account());
    return std::make_unique<Deposit>(std::move(account), next_random() % 1000);
}

} // namespace

int main(int argc, char **argv) {
    int size = size_argument(argc, argv);
    uint32_t checksum = 0;
    for (int round = 0; round < size; round++) {
        std::vector<std::unique_ptr<Entry>> entries;
        for (int i = 0; i < ENTRIES; i++)
            entries.push_back(random_entry());

        Balances balances;
        int money = 0;
        for (const auto &entry : entries)
            money += entry->apply(balances);

        const std::map<std::string, int> statement(balances.begin(), balances.end());
        for (const auto &[account, balance] : statement) {
            money -= balance;
            checksum = add_to_checksum(checksum, balance);
        }
        check(money == 0, "the books balance");
    }
    print_checksum(checksum);
}
