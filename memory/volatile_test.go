package memory_test

import (
	"testing"

	"github.com/preface/preface/memory"
	"github.com/preface/preface/memory/storetest"
)

func TestVolatileKeepsTheStoreContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) memory.Store { return memory.NewVolatile() })
}

func TestVolatileKeepsTheVaultContract(t *testing.T) {
	storetest.RunVault(t, func(*testing.T) memory.Vault { return memory.NewVolatileVault() })
}
