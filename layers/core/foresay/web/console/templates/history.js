history.replaceState(null, "", document.currentScript.dataset.address + location.hash);
